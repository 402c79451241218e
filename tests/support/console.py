"""A bench with the console running beside its listener."""

import re

import httpx

from dicom_node.analysis.job import Outcome
from dicom_node.console.server import running
from dicom_node.results.kinds import Status
from dicom_node.results.slices import write_slices
from dicom_node.results.writer import write_results
from tests.support import analysed, network
from tests.support.service import Bench

USER, PASSWORD = "ada", "sehr geheim, größer"
READER = "rita"


class ConsoleBench(Bench):
    def __init__(self, folder, **console):
        port = network.free_port()
        super().__init__(folder, console={"port": port, "users": {USER: PASSWORD}} | console)
        self.url = f"{'https' if 'certificate' in console else 'http'}://{network.HOST}:{port}"

    def __enter__(self):
        super().__enter__()
        self._stack.enter_context(running(self.reception))
        return self

    def client(self, verify=False, **options):
        client = httpx.Client(base_url=self.url, trust_env=False, timeout=60, verify=verify, **options)
        self._stack.callback(client.close)
        return client

    def add_reader(self):
        self.configure(console={"users": {READER: PASSWORD}, "readers": [READER]})

    def logged_in(self, user=USER):
        """A client with a session, and the token of its forms."""
        client = self.client()
        assert client.post("/login", data={"user": user, "password": PASSWORD}).status_code == 303
        return client, re.search(r'name="token" value="([^"]+)"', client.get("/facts").text)[1]

    def run(self, job, limits):
        """The study of `reported_study` gets real result objects."""
        if not getattr(self, "_source", None):
            return super().run(job, limits)
        findings = analysed.findings_for(self._source, analysed.HCC, analysed.CYST)
        write_slices(findings, self._source, job.out)
        return Outcome(Status.ANALYSED, "", "reported", write_results(findings, self._source, job.out, "reported"))

    def reported_study(self, **attributes):
        instances = analysed.Scan().instances(analysed.balls(2), **attributes)
        self._source = analysed.save_and_read(instances, self.folder / "source")
        self.process(instances)
        self._source = None
        return self.summary(instances)
