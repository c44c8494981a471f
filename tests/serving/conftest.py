from tests.sites import algorithm, home, site

__all__ = ["algorithm", "home", "site"]
