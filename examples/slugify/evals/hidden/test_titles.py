import unittest

from slug import slugify


class TitleTest(unittest.TestCase):
    def test_accents_and_punctuation(self):
        self.assertEqual(slugify("Crème brûlée, twice!"), "creme-brulee-twice")

    def test_single_hyphens(self):
        self.assertEqual(slugify("  10 -- tips "), "10-tips")
