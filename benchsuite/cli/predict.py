"""`predict`."""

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
    samples: Annotated[
        int | None, typer.Option(metavar="N", min=1, max=10**12, help="Samples in one epoch.")
    ] = None,
    price_per_hour: Annotated[Prices, typer.Option(metavar=_PAIR, help="Rental price.")] = None,
    purchase_price: Annotated[Prices, typer.Option(metavar=_PAIR, help="Purchase price.")] = None,
    registry: RegistryFolder = None,
    as_json: AsJson = False,
) -> None:
    """Time a model here, and estimate its time on every machine in the registry."""
    from benchsuite.flows.predict import predict

    prices, store = (_prices(price_per_hour), _prices(purchase_price)), open_store(registry)
    show_result(lambda listener: predict(options, samples, *prices, store, listener), as_json)


def _prices(pairs: Prices) -> dict[str, float]:
    from benchsuite_registry.analysis.predict.prediction import read_price

    prices = {}
    for pair in pairs or []:
        name, _, text = pair.rpartition("=")
        if not name or (price := read_price(text)) is None:
            raise InputError(f"a price is written like p100=1.25, not {pair!r}")
        prices[name] = price
    return prices
