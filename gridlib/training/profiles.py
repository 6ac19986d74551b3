"""Profiles change sizes and which methods are trained, never code paths."""

import os

PROFILES = ("smoke", "quick", "study", "paper")


def profile() -> str:
    """The profile that GRIDLIB_PROFILE names, or `quick`."""
    name = os.environ.get("GRIDLIB_PROFILE", "").strip().lower() or "quick"
    if name not in PROFILES:
        raise ValueError(f"GRIDLIB_PROFILE is {name!r}; choose from {', '.join(PROFILES)}")
    return name


def by_profile[T](*, smoke: T, quick: T, study: T, paper: T) -> T:
    """The value that belongs to the current profile.

    >>> by_profile(smoke=1, quick=10, study=100, paper=1000)  # with GRIDLIB_PROFILE=smoke
    1
    """
    return {"smoke": smoke, "quick": quick, "study": study, "paper": paper}[profile()]
