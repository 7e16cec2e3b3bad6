"""The audit log."""

from palmid.schemas.fields import Text
from palmid.schemas.paging import Page, RowQuery
from palmid.storage.records import AuditEntry


class AuditQuery(RowQuery):
    action: Text = ""
    actor: Text = ""
    subject_id: Text = ""
    outcome: Text = ""


class AuditPage(Page[AuditEntry]):
    pass
