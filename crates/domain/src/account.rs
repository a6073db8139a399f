//! The people who submit runs.

use serde::{Deserialize, Serialize};
use strum::{Display, EnumString};
use utoipa::ToSchema;

use crate::{Endpoint, Run, RunId, Timestamp, TrialId};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct User {
    /// In lower case. It never changes, and never passes to anyone else.
    pub name: String,
    pub role: UserRole,
    pub disabled: bool,
    /// Whether they sign in with GitHub.
    pub github: bool,
    pub created: Timestamp,
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, Display, EnumString, ToSchema,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum UserRole {
    Admin,
    Submitter,
}

impl User {
    pub fn is_admin(&self) -> bool {
        self.role == UserRole::Admin
    }

    /// Whether they may see and manage a run, as its submitter or as an admin.
    pub fn owns(&self, run: &Run) -> bool {
        self.is_admin() || run.spec.submitter.as_ref() == Some(&self.name)
    }

    /// Someone else's run is published only at their request.
    pub fn may_publish(&self, run: &Run) -> bool {
        let theirs = run.spec.submitter.as_ref().is_some_and(|name| *name != self.name);
        self.is_admin() && (!theirs || run.publication_requested || run.public)
    }
}

/// A session, an API token or a one-time link, without its secret.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, ToSchema)]
pub struct Credential {
    /// Names it in lists and for revoking. It opens nothing.
    pub id: String,
    pub label: String,
    pub created: Timestamp,
}

#[derive(Clone, Debug, PartialEq, Serialize, ToSchema)]
pub struct SavedEndpoint {
    pub id: String,
    pub endpoint: Endpoint,
    pub has_key: bool,
}

/// A link that opens a private run or trial.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, ToSchema)]
pub struct Share {
    /// Names the link in lists and for revoking. It opens nothing.
    pub id: String,
    pub run: RunId,
    /// With a trial, the link opens that alone, and not its run.
    pub trial: Option<TrialId>,
    pub created: Timestamp,
}

impl Share {
    /// Whether the link opens this trial of a run or, with no trial, the run itself.
    pub fn opens(&self, run: &RunId, trial: Option<&TrialId>) -> bool {
        self.run == *run && self.trial.as_ref().is_none_or(|shared| Some(shared) == trial)
    }
}
