"""Export and import."""

from pydantic import BaseModel, Field

from palmid.schemas.fields import Body, End, Groups, HandLabel, Image, Metadata, Start, SubjectId, Upload


class ExportQuery(Body):
    subject_id: SubjectId | None = Field(
        default=None, description="Only this subject, with their entries in the audit log."
    )


class ImportRequest(Upload):
    archive: Image = Field(description="A zip from `GET /export`.")
    force: bool = Field(
        default=False,
        description="Take the archive's word that its palms are distinct, as for a restore. Needs `admin`.",
    )
    undo_erasures: bool = Field(default=False, description="Bring back what was erased here. Needs `admin`.")
    check_only: bool = Field(default=False, description="Only read the archive, and count `subjects`.")


class LeftOut(BaseModel):
    file: str = Field(examples=["alice, palm 1, image 2"])
    code: str = Field(examples=["erased"])
    detail: str


class ImportReport(BaseModel):
    subjects: int = Field(default=0, description="How many of the archive's subjects the gallery has now.")
    added: int = Field(default=0, description="Images stored.")
    already_enrolled: int = Field(default=0, description="Images that were stored before.")
    skipped: list[LeftOut] = Field(default=[], description="Erased here, or of a palm that is full.")
    refused: list[LeftOut] = []
    training_job: int | None = Field(default=None, description="Set by the library, after a restore.")

    def leave_out(self, file: str, code: str, detail: str) -> None:
        expected = code in ("erased", "palm_full", "not_a_capture")
        (self.skipped if expected else self.refused).append(LeftOut(file=file, code=code, detail=detail))

    def include(self, other: "ImportReport") -> None:
        self.subjects += other.subjects
        self.added += other.added
        self.already_enrolled += other.already_enrolled
        self.skipped += other.skipped
        self.refused += other.refused


class ArchivedSubject(BaseModel):
    """An archive may come from anywhere, so it is held to the limits of a request."""

    subject_id: SubjectId
    metadata: Metadata
    groups: Groups = []
    suspended: bool = False
    valid_until: End | None = None
    last_seen: Start | None = None
    created_at: Start | None = None


class ArchivedSample(BaseModel):
    hand: HandLabel | None
    created_at: Start | None
