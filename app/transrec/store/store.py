"""Everything that is kept in the database."""

from typing import Self

from transrec.core.errors import InvalidInput
from transrec.core.settings import Settings
from transrec.store.database import Database
from transrec.store.events import Events
from transrec.store.experiments import Experiments
from transrec.store.histories import Histories
from transrec.store.impressions import Impressions
from transrec.store.items import Items
from transrec.store.jobs import Jobs
from transrec.store.keys import Keys
from transrec.store.models import Models
from transrec.store.overview import Overview
from transrec.store.records import Decoder
from transrec.store.schema import migrate
from transrec.store.users import Users


class Store:
    def __init__(self, settings: Settings, database: Database) -> None:
        decoder = Decoder(database, settings.event_types)
        self.settings = settings
        self.database = database
        self.events = Events(database, decoder, settings.retention_days)
        self.histories = Histories(database, decoder)
        self.items = Items(database)
        self.users = Users(database)
        self.models = Models(database)
        self.jobs = Jobs(database)
        self.keys = Keys(database)
        self.experiments = Experiments(database)
        self.impressions = Impressions(database)
        self.overview = Overview(database)

    @classmethod
    def open(cls, settings: Settings) -> Self:
        """Create the home if it is missing, and bring the database to this release's schema."""
        try:
            settings.home.mkdir(mode=0o700, parents=True, exist_ok=True)
        except OSError as error:
            raise InvalidInput(f"TRANSREC_HOME: {settings.home} cannot be made a folder: {error.strerror}.") from None
        database = Database(settings)
        migrate(database)
        return cls(settings, database)

    def close(self) -> None:
        self.database.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
