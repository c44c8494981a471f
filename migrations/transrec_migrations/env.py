from alembic import context

context.configure(
    connection=context.config.attributes["connection"],
    target_metadata=context.config.attributes["metadata"],
    version_table="transrec_version",
    render_as_batch=True,  # SQLite alters a table by copying it.
)
context.run_migrations()
