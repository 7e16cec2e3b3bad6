"""Run beside a client generated from the OpenAPI document: enrol by form, identify by JSON."""

import base64
import io
import os
from pathlib import Path

from generated import AuthenticatedClient, models
from generated.api.recognition import enroll, identify
from generated.types import File

client = AuthenticatedClient(os.environ["PALMID_URL"], os.environ["PALMID_KEY"])
first, second = (Path(f"{shot}.png").read_bytes() for shot in range(2))

form = models.EnrollFilesEnrollRequestForm(subject_id="bob", images=[File(io.BytesIO(first))])
print(enroll.sync(client=client, body=form).added)
search = models.IdentifyJsonIdentifyRequest(image=base64.b64encode(second).decode())
print(identify.sync(client=client, body=search).subject_id)
print(identify.sync(client=client, body=models.IdentifyJsonIdentifyRequest(image="AAAA")).code)
