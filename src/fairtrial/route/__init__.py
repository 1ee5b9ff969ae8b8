"""The one road to models: providers, their wire formats, pacing, retries, metering and prices."""
