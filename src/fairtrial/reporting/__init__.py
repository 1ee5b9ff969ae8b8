"""Every output. Each renders the one verdict, and decides nothing."""
