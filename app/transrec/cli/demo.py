"""`transrec demo`: `up` on a synthetic shop."""

import os
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from transrec.cli.common import open_store
from transrec.cli.serve import Port, claim_address
from transrec.cli.up import run_together, train_first_model

# Any other setting could put made-up events in a real database, or assume a real catalogue.
_SETTINGS_KEPT = {"TRANSREC_API_KEY", "TRANSREC_ADMIN_KEY", "TRANSREC_LOG_LEVEL"}

_REQUESTS = """
The shop is synthetic, and is deleted when you stop. Get a list, buy something, and see the list follow:

  {curl} '{url}/users/u1/recommendations?n=5&include_attributes=true'
  {curl} '{url}/events' -H 'Content-Type: application/json' -d '{{"user_id": "u1", "item_id": "i42"}}'
  {curl} '{url}/users/u1/recommendations?n=5&include_attributes=true'
  {curl} '{url}/explain?user_id=u1&item_id=i43'
  {curl} '{url}/items/i42/similar?n=5&filter=in_stock'
  {curl} '{url}/metrics/quality'

Other commands reach it with TRANSREC_HOME={home}
"""


def demo(port: Port = 8000) -> None:
    """Run the service on a synthetic shop, in a temporary home of its own."""
    from transrec.api.server import url_of
    from transrec.cli.importing import run_import
    from transrec.synthetic import generate_shop

    for name in {name for name in os.environ if name.upper().startswith("TRANSREC_")} - _SETTINGS_KEPT:
        del os.environ[name]
    with claim_address("127.0.0.1", port) as address, TemporaryDirectory(prefix="transrec-demo-") as home:
        os.environ["TRANSREC_HOME"] = home
        print("Generating a synthetic shop: no user, item or event in it is real.", flush=True)
        files = generate_shop(users=600, items=400, events=15_000, end=time.time()).write(Path(home))
        with open_store() as store:
            store.settings.synthetic_mark.touch()
            run_import(store, files["events"], files["items"], files["users"])
            train_first_model(store, "--set", "epochs=12")  # a quick start matters more here
            curl = 'curl -H "Authorization: Bearer $TRANSREC_API_KEY"' if store.settings.api_key else "curl"
            run_together(store, address, advice=_REQUESTS.format(curl=curl, url=url_of(address), home=home))
