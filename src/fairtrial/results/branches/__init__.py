"""`compare --against`: which stored runs stand for this commit, and which for the branch that it is compared with."""
