//! The one table of calls, and of who may make each. A call that is not in it is refused.

use std::collections::HashMap;
use std::sync::LazyLock;

use self::Audience::{Anyone, Executors, Operators, Services, Tokens, Viewers};

const TABLE: &[(&str, Audience)] = &[
    ("/grpc.health.v1.Health/Check", Anyone),
    ("/grpc.health.v1.Health/Watch", Anyone),
    ("/grpc.reflection.v1.ServerReflection/ServerReflectionInfo", Tokens),
    ("/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo", Tokens),
    ("/retake.v1.RunService/GetRun", Viewers),
    ("/retake.v1.RunService/ListRuns", Viewers),
    ("/retake.v1.RunService/GetStats", Viewers),
    ("/retake.v1.RunService/WatchRun", Viewers),
    ("/retake.v1.RunService/WaitRun", Viewers),
    ("/retake.v1.RunService/GetTask", Viewers),
    ("/retake.v1.RunService/GetCurrentAttempt", Viewers),
    ("/retake.v1.RunService/StreamLogs", Viewers),
    ("/retake.v1.RunService/ListChangedFiles", Viewers),
    ("/retake.v1.RunService/GetPatch", Viewers),
    ("/retake.v1.RunService/GetCaller", Viewers),
    ("/retake.v1.RunService/ListSubagentContexts", Viewers),
    ("/retake.v1.RunService/VerifyRun", Viewers),
    ("/retake.v1.RunService/ListExecutors", Viewers),
    ("/retake.v1.RunService/SubmitRun", Operators),
    ("/retake.v1.RunService/CancelTask", Operators),
    ("/retake.v1.RunService/SkipTask", Operators),
    ("/retake.v1.RunService/RetryTask", Operators),
    ("/retake.v1.RunService/AnswerTask", Operators),
    ("/retake.v1.RunService/ApproveTask", Operators),
    ("/retake.v1.RunService/RejectTask", Operators),
    ("/retake.v1.RunService/TellTask", Operators),
    ("/retake.v1.RunService/AddTasks", Operators),
    ("/retake.v1.RunService/AmendTask", Operators),
    ("/retake.v1.RunService/HandBackTask", Operators),
    ("/retake.v1.RunService/UpdateRun", Operators),
    ("/retake.v1.RunService/OpenPullRequest", Operators),
    ("/retake.v1.RunService/SyncPullRequest", Operators),
    ("/retake.v1.RunService/TendRun", Operators),
    ("/retake.v1.RunService/SplitRun", Operators),
    ("/retake.v1.RunService/DeleteRun", Operators),
    ("/retake.v1.RunService/DrainExecutor", Operators),
    ("/retake.v1.WorkService/Work", Executors),
    ("/retake.v1.WorkService/AppendOutput", Executors),
    ("/retake.v1.WorkService/RecordSubagentFrames", Executors),
    ("/retake.v1.RecoveryService/Register", Executors),
    ("/retake.v1.RecoveryService/Reconcile", Executors),
    ("/retake.v1.DeliveryService/Deliver", Services),
    ("/retake.v1.DeliveryService/Revisit", Services),
    ("/retake.v1.DeliveryService/Ping", Services),
    ("/retake.v1.StoreService/Commit", Services),
    ("/retake.v1.StoreService/ReadEvents", Services),
    ("/retake.v1.StoreService/QueryRuns", Services),
    ("/retake.v1.StoreService/SumStats", Services),
    ("/retake.v1.StoreService/GetAnswer", Services),
    ("/retake.v1.StoreService/ReadBacklog", Services),
    ("/retake.v1.StoreService/QueryJobs", Services),
    ("/retake.v1.StoreService/ConnectExecutor", Services),
    ("/retake.v1.StoreService/RenewLease", Services),
    ("/retake.v1.StoreService/QueryExecutors", Services),
    ("/retake.v1.StoreService/MarkDraining", Services),
    ("/retake.v1.StoreService/QueueResults", Services),
    ("/retake.v1.StoreService/QueryResults", Services),
    ("/retake.v1.StoreService/RemoveResult", Services),
    ("/retake.v1.StoreService/Sweep", Services),
    ("/retake.v1.StoreService/AppendLog", Services),
    ("/retake.v1.StoreService/ReadLog", Services),
    ("/retake.v1.StoreService/UpsertSubagentContexts", Services),
    ("/retake.v1.StoreService/QuerySubagentContexts", Services),
    ("/retake.v1.StoreService/CountActiveSubagents", Services),
];

/// What a named token is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    Viewer,
    Operator,
    Executor,
    Service,
}

impl Role {
    pub(crate) const ALL: [Self; 4] = [Self::Viewer, Self::Operator, Self::Executor, Self::Service];

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Viewer => "viewer",
            Self::Operator => "operator",
            Self::Executor => "executor",
            Self::Service => "service",
        }
    }
}

/// Who may make a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Audience {
    /// Probes cannot send a token.
    Anyone,
    Tokens,
    Viewers,
    Operators,
    Executors,
    Services,
}

impl Audience {
    pub(crate) fn includes(self, role: Role) -> bool {
        match self {
            Anyone | Tokens => true,
            Viewers => matches!(role, Role::Viewer | Role::Operator),
            Operators => role == Role::Operator,
            Executors => role == Role::Executor,
            Services => role == Role::Service,
        }
    }
}

/// A row of the table.
#[derive(Clone, Copy)]
pub(crate) struct Call {
    /// As `package.Service/Method`.
    pub(crate) name: &'static str,
    pub(crate) audience: Audience,
}

impl Call {
    pub(crate) fn at(path: &str) -> Option<Self> {
        static ROWS: LazyLock<HashMap<&str, Audience>> =
            LazyLock::new(|| TABLE.iter().copied().collect());
        let (&path, &audience) = ROWS.get_key_value(path)?;
        Some(Self { name: &path[1..], audience })
    }

    /// Whether its answer may take any time to begin, so that it is ended as a stream is.
    pub(crate) fn waits(self) -> bool {
        matches!(self.name, "retake.v1.RunService/WaitRun" | "retake.v1.WorkService/Work")
    }
}
