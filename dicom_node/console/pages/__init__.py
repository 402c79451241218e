"""The pages behind the login."""

from dicom_node.console.pages import agreement, audit, facts, overview, peers, review, studies, worklist

FOR_ALL_USERS = (overview.front, worklist.router, review.router, studies.router, facts.router)
FOR_ADMINISTRATORS = (overview.router, studies.changes, peers.router, audit.router, agreement.router)
