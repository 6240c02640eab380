"""One way to read a typed table from a file, and one way to write a file or folder whole."""

from ._by_cell import cell_by_cell, is_by_cell
from ._cells import Cells, Labels, Where
from ._columns import (
    Folder,
    distinct_cells,
    id_text,
    read_columns,
    recode,
    spread,
    whole_numbers,
    without_point,
)
from ._dates import ZONE, parse_dates, parse_times, require_own_order
from ._file import refuse_totals, refuse_units
from ._limits import (
    amounts_and_notes,
    beyond,
    has_limits,
    parse_amounts,
    parse_follow_up,
    parse_limits,
    require_amounts,
    result_word,
    split_limit,
)
from ._numbers import EACH_OWN, GAPS, parse_numbers, require_parsed
from ._open import STATISTICAL, FilePath, is_path, open_table, possible_headers, read_cells
from ._text import (
    ESCAPED,
    FORMULA,
    MISSING,
    NO,
    YES,
    bare,
    bare_cells,
    blank_missing,
    category_finder,
    code_finder,
    column_key,
    examples,
    find_columns,
    first_line,
    inert,
    inert_labels,
    matching,
    plain,
    read_text,
    respelt,
    surely_distinct,
)
from ._values import (
    IN_WORDS,
    MOST_GRADES,
    are_categories,
    are_measured,
    has_words_apart,
    name_suggests,
    one_spelling,
    padded_cells,
    parse_feature,
    words_apart,
)
from ._whole import file_hash, holds_files, require_replaceable, whole_file, whole_folder
