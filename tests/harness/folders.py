"""What a folder holds, for comparing before and after."""


def contents(folder):
    """Each file's bytes, and False for each folder, by its whole path."""
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def texts(folder):
    """Each file's text, by its path within the folder."""
    return {x.relative_to(folder).as_posix(): x.read_text() for x in folder.rglob("*") if x.is_file()}
