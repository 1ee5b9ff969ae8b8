import sys

sys.path.insert(0, ".")
from slug import slugify

for title in sys.argv[1:]:
    print(slugify(title))
