from fairtrial import Config
from fairtrial.agents import reference

config = Config(agent=reference())
