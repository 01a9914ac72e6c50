"""Finds the rules that are written, whether or not they are listed."""

import inspect

from benchsuite_registry.analysis.finding import Finding


def rules_in(*modules):
    return {
        function
        for module in modules
        for name, function in inspect.getmembers(module, inspect.isfunction)
        if function.__module__ == module.__name__ and not name.startswith("_")
        if function.__annotations__.get("return") == Finding | None
    }
