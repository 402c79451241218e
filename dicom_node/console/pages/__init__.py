"""The pages behind the login."""

from dicom_node.console.pages import agreement, audit, facts, overview, peers, studies

FOR_ALL_USERS = (overview.front, studies.router, facts.router)
FOR_ADMINISTRATORS = (overview.router, studies.changes, peers.router, audit.router, agreement.router)
