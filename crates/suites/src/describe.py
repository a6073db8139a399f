"""Prints what this Python has installed and can import, as JSON."""

import json
import pkgutil
import platform
import sys
from importlib import metadata

modules = {module.name for module in pkgutil.iter_modules()}
# Some are only tried, such as those of other systems, and a file could stand in for them.
modules.update(getattr(sys, "stdlib_module_names", ()))
packages = [f"{d.metadata['Name']}=={d.version}" for d in metadata.distributions()]
environment = {
    "python": platform.python_version(),
    "packages": packages,
    "modules": list(modules - {"test"}),
}
print(json.dumps(environment))
