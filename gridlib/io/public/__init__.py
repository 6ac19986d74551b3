"""The public data sets that carry the book's evidence: fetching them, and reading them into the usual tables."""

from gridlib.io.public.characters import omniglot
from gridlib.io.public.defects import defects17
from gridlib.io.public.sources import data_folder

__all__ = ["data_folder", "defects17", "omniglot"]
