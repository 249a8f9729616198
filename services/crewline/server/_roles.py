"""The role that each RPC needs."""

from __future__ import annotations

from crewline.transport.credentials import Role

AGENT_SERVICE = "crewline.v1.AgentService"

_METHODS = {
    "crewline.v1.OrchestratorService": {
        Role.READ: "GetRun ListRuns WatchRun ListAgents ListWorkflows MatchRequest ListWaits ListSchedules"
        " GetLoad GetCaller",
        # Planning needs this role because it calls a workflow's preview skill.
        Role.RUN: "PlanRun StartRun PauseRun ResumeRun CancelRun RetryRun UndoRun SignalRun ForkRun"
        " PauseSchedule ResumeSchedule TriggerSchedule",
        Role.APPROVE: "ResolveApproval AnswerQuestion",
        Role.ADMIN: "Prune PruneSessionRuns",
    },
    "crewline.v1.SessionService": {
        Role.READ: "GetSession ListSessions CompareContext",
        Role.RUN: "CreateSession UpdateSession CloseSession SnapshotContext RestoreContext",
        Role.ADMIN: "DeleteSession PruneSessions",
    },
    "crewline.v1.WorkspaceService": {Role.READ: "Download ListFiles", Role.RUN: "Upload"},
    # An agent knows one token, its own, which has every role there.
    AGENT_SERVICE: {Role.ADMIN: "Describe Execute"},
    "grpc.reflection.v1alpha.ServerReflection": {Role.READ: "ServerReflectionInfo"},
}

ROLES = {
    f"{service}/{method}": role
    for service, roles in _METHODS.items()
    for role, methods in roles.items()
    for method in methods.split()
}


def role_needed(method: str) -> Role:
    """The role for an RPC. One that is missing from the table is open only to administrators."""
    return ROLES.get(method, Role.ADMIN)
