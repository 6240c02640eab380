"""One way to read a typed table from a file, and one way to write a file or folder whole."""

from ._cells import FilePath, TextFile, find_columns, is_path, refuse_totals
from ._columns import (
    Folder,
    distinct_cells,
    find_header,
    id_text,
    read_columns,
    recode,
    whole_numbers,
    without_point,
)
from ._dates import ZONE, parse_dates, parse_times, require_own_order
from ._text import (
    ESCAPED,
    FORMULA,
    NO,
    YES,
    bare,
    category_finder,
    column_key,
    decode,
    inert,
    inert_labels,
    plain,
)
from ._values import (
    EACH_OWN,
    MISSING,
    NO_VALUE,
    PADDED,
    are_categories,
    blank_missing,
    one_spelling,
    parse_feature,
    parse_numbers,
    require_clear_mark,
    require_parsed,
)
from ._whole import file_hash, holds_files, require_own, whole_file, whole_folder
