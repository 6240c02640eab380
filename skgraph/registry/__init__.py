"""Components by name, from the built-ins and from installed plugins."""

from ._discovery import SWITCH, is_autoload_off
from ._lookup import (
    PluginWarning,
    clash,
    components,
    create,
    factory_of,
    find_component,
    make,
    make_protector,
    registered_grid,
    require_parameters,
)
from ._notation import Spec, parse_chain, parse_spec, split
