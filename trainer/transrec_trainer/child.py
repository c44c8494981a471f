"""The process in which a worker runs one job. Its orders come on standard input."""

from contextlib import suppress

from transrec.core.errors import TransrecError
from transrec.core.logs import configure_logs
from transrec.core.orders import take_orders
from transrec.store.store import Store
from transrec_trainer.job import carry_out


def main() -> None:
    settings, job, device = take_orders()
    configure_logs(settings.log_level)
    with suppress(TransrecError), Store.open(settings) as store:  # the failure is on the job's record
        carry_out(store, job, device)


if __name__ == "__main__":
    main()
