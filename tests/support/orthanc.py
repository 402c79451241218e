"""Debian's Orthanc as a PACS with DICOMweb, for as long as a test needs it."""

import json
import subprocess
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import httpx

from tests.support import network

AE_TITLE = "PACS"
DICOMWEB_PLUGIN = Path("/usr/share/orthanc/plugins/libOrthancDicomWeb.so")


@dataclass(frozen=True)
class Orthanc:
    port: int
    url: str
    login: tuple | None = None

    def call(self, method, path, **options):
        response = httpx.request(method, self.url + path, auth=self.login, trust_env=False, timeout=60, **options)
        return response.raise_for_status()

    def register(self, port):
        """Makes the node known as LIVER_AI."""
        self.call("PUT", "/modalities/node", json={"AET": "LIVER_AI", "Host": network.HOST, "Port": port})

    def instances_of(self, study):
        query = {"Level": "Instance", "Query": {"StudyInstanceUID": study[0].StudyInstanceUID}}
        return self.call("POST", "/tools/find", json=query).json()

    def store(self, instances):
        responses = network.send(self.port, instances, calling="SCANNER", called=AE_TITLE)
        assert [response.Status for response in responses] == [0] * len(instances)


@contextmanager
def orthanc(folder, program, unavailable, login=None, **more):
    executable = program("Orthanc")
    if not DICOMWEB_PLUGIN.exists():
        unavailable("needs Debian's orthanc-dicomweb")
    folder.mkdir()
    port, http_port = network.free_port(), network.free_port()
    settings = {
        "DicomAet": AE_TITLE,
        "DicomPort": port,
        "HttpPort": http_port,
        "RemoteAccessAllowed": False,
        "StorageDirectory": str(folder),
        "IndexDirectory": str(folder),
        "SyncStorageArea": False,
        "Plugins": [str(DICOMWEB_PLUGIN)],
        "DicomWeb": {"Host": f"{network.HOST}:{http_port}"},
    } | more
    if login:
        settings |= {"AuthenticationEnabled": True, "RegisteredUsers": dict([login])}
    (folder / "orthanc.json").write_text(json.dumps(settings))
    log = folder / "orthanc.log"
    log.touch()
    with subprocess.Popen(
        [executable, f"--logfile={log}", folder / "orthanc.json"], env={"TCP_NODELAY": "1"}
    ) as server:
        try:
            network.wait_for(lambda: server.poll() is not None or "Orthanc has started" in log.read_text())
            assert server.poll() is None, log.read_text()
            yield Orthanc(port, f"http://{network.HOST}:{http_port}", login)
        finally:
            server.kill()
