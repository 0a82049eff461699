"""A learning mail filter, and the two textbook text classifiers as a library."""

TYPE_CHECKING = False  # Importing `typing` for this would slow every command's start.
if TYPE_CHECKING:
    from mailfilter.textbook import Fisher, NaiveBayes, tokenize

__version__ = "0.3.0"
__all__ = ["Fisher", "NaiveBayes", "tokenize"]


def __getattr__(name: str) -> object:
    """The library needs NumPy, so it loads on first use."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from mailfilter import textbook

    return getattr(textbook, name)
