"""`predict`."""

import sys
from typing import Annotated

import typer

from benchsuite.cli.options import AsJson, RegistryFolder, open_store, show_result
from benchsuite.cli.run_options import MODEL_OPTIONS, with_run_options
from benchsuite_runner.errors import InputError
from benchsuite_runner.options import RunOptions

Prices = list[str] | None
_PAIR = "NAME=PRICE"


@with_run_options(*MODEL_OPTIONS, "rounds")
def predict(
    options: RunOptions,
    on: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME...", help="Machines, or any GPUs, to answer for."),
    ] = None,
    more: Annotated[list[str] | None, typer.Argument(metavar="", hidden=True)] = None,
    samples: Annotated[
        int | None, typer.Option(metavar="N", min=1, max=10**12, help="Samples in one epoch.")
    ] = None,
    price_per_hour: Annotated[Prices, typer.Option(metavar=_PAIR, help="Rental price.")] = None,
    purchase_price: Annotated[Prices, typer.Option(metavar=_PAIR, help="Purchase price.")] = None,
    registry: RegistryFolder = None,
    as_json: AsJson = False,
) -> None:
    """Estimate a model's time and memory on other machines.

    With --on, nothing is timed, and the model need not fit here. Without it, the model is timed
    here, and estimated on the machines that have measured the same jobs as this one.

    benchsuite predict --model hf:distilbert-base-uncased --on "rtx 4060" m3 a100
    """
    from benchsuite.flows.predict import predict

    if more and not on:
        raise InputError(f"put --on before the names of devices, as in --on {more[0]!r}")
    # The names after each --on reach us as arguments, apart from the first.
    order = {word.removeprefix("--on="): -n for n, word in enumerate(reversed(sys.argv))}
    names = sorted([*(on or ()), *(more or ())], key=lambda name: order.get(name, 0))
    prices, store = (_prices(price_per_hour), _prices(purchase_price)), open_store(registry)
    show_result(
        lambda listener: predict(options, names, samples, *prices, store, listener), as_json
    )


def _prices(pairs: Prices) -> dict[str, float]:
    from benchsuite_registry.analysis.predict.prediction import read_price

    prices = {}
    for pair in pairs or []:
        name, _, text = pair.rpartition("=")
        if not name or (price := read_price(text)) is None:
            raise InputError(f"a price is written like p100=1.25, not {pair!r}")
        prices[name] = price
    return prices
