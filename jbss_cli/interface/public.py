"""A public function's signature and help, made from the options that the command declares."""

import inspect
import re
import textwrap
from collections.abc import Callable, Iterable
from dataclasses import Field
from functools import wraps
from typing import Any, cast

from jbss_cli.interface.empty import check_steps_named
from jbss_cli.interface.inputs import INPUTS, as_paths
from jbss_cli.io.held import Holder
from jbss_cli.options import DECLARED
from jbss_cli.options.declare import PATHS

_ANNOTATIONS = {"max_memory": "int | str", "components": "Sequence[str | int] | str | int"}


def public[Function: Callable[..., Any]](
    *options: str | Field[Any], inherited: bool = False
) -> Callable[[Function], Function]:
    """Show these options in place of `**options`, and take objects where `INPUTS` allows them.

    Options that are `inherited` from a result have no defaults of their own.
    """
    declared = [DECLARED[each] if isinstance(each, str) else each for each in options]

    def decorate(function: Function) -> Function:
        signature = inspect.signature(function)
        own = {n: p for n, p in signature.parameters.items() if p.kind is not p.VAR_KEYWORD}
        positional = [name for name, each in own.items() if each.kind is not each.KEYWORD_ONLY]

        @wraps(function)
        def call(*arguments: Any, **keywords: Any) -> Any:
            signature.bind(*arguments, **keywords)  # for Python's own errors
            with Holder() as holder:
                given = as_paths(dict(zip(positional, arguments)) | keywords, holder)
                if inherited:
                    check_steps_named(given.get("denoise"))
                return function(**given)

        added = [_parameter(each, inherited) for each in declared if each.name not in own]
        parameters = [*map(_widened, own.values()), *added]
        call.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
        call.__doc__ = with_options(function.__doc__, declared, inherited)
        return cast(Function, call)

    return decorate


def with_options(doc: str | None, declared: Iterable[Field[Any]], inherited: bool = False) -> str:
    """A docstring, followed by each option's help."""
    entries = []
    for each in declared:
        text = each.metadata["help"]
        text = text.partition("  [default")[0] if inherited else text
        text = re.sub(r"--(no-)?([a-z][a-z-]*)", _as_keyword, text)
        indented = textwrap.indent(textwrap.fill(text, 84), "    ")
        entries.append(f"{each.name} : {_annotation(each)}\n{indented}")
    section = "\n".join(["\n\nOther Parameters", "-" * 16, *entries])
    return inspect.cleandoc(doc or "") + section * bool(entries)


def _as_keyword(flag: re.Match[str]) -> str:
    return f"`{flag[2].replace('-', '_')}{'=False' * bool(flag[1])}`"


def _annotation(declared: Field[Any]) -> str:
    kind = declared.metadata["kind"]
    if declared.name in INPUTS:
        return INPUTS[declared.name].annotation
    if declared.name in _ANNOTATIONS:
        return _ANNOTATIONS[declared.name]
    if kind.typed == list[str]:
        return "Sequence[PathLike] | PathLike" if kind is PATHS else "Sequence[str] | str"
    return spelt(declared.type).removesuffix(" | None")


def spelt(annotation: Any) -> str:
    """As it would be written in a module that imports its names."""
    if isinstance(annotation, str):
        return annotation
    text = re.sub(r"\b(\w+\.)+(?=\w)", "", inspect.formatannotation(annotation))
    return text.replace("Path | str", "PathLike").replace("'", '"')


def _parameter(declared: Field[Any], inherited: bool) -> inspect.Parameter:
    default = None if inherited or declared.default == () else declared.default
    annotation = _annotation(declared) + " | None" * (default is None)
    return inspect.Parameter(
        declared.name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation
    )


def _widened(parameter: inspect.Parameter) -> inspect.Parameter:
    if parameter.name not in INPUTS:
        return parameter.replace(annotation=spelt(parameter.annotation))
    optional = " | None" * (parameter.default is None)
    return parameter.replace(annotation=INPUTS[parameter.name].annotation + optional)
