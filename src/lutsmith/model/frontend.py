"""How a user's files become rows. The model carries this, so that prediction reads files as training did."""

import msgspec


class TableFrontend(msgspec.Struct, frozen=True, forbid_unknown_fields=True, tag="table", tag_field="kind"):
    """Rows are the rows of a table."""

    target: str | None = None


Frontend = TableFrontend
