//! Who is calling, and whether they may. Nothing here is cached, so a revoked token ends at once.

use async_trait::async_trait;
use axum::extract::FromRequestParts;
use http::HeaderMap;
use http::header::AUTHORIZATION;
use http::request::Parts;
use oa_domain::team::{Permission, Role, Team};
use oa_domain::text::clip;
use oa_domain::tool::sha256_hex;
use oa_domain::user::{User, UserId};
use oa_domain::{Name, Principal, Problem, ProblemCode, RunId, RunRef};
use oa_ports::PortError;
use oa_runs::Viewer;
use secrecy::{ExposeSecret, SecretString};
use subtle::ConstantTimeEq;

use crate::Api;
use crate::error::{ApiError, Result};
use crate::extract::path_parameters;

#[async_trait]
pub trait OperatorToken: Send + Sync {
    /// The tokens that are the operator's now. It is asked on every request.
    async fn accepted(&self) -> Result<Vec<SecretString>, PortError>;
}

#[async_trait]
impl OperatorToken for SecretString {
    async fn accepted(&self) -> Result<Vec<SecretString>, PortError> {
        Ok(vec![self.clone()])
    }
}

/// Who may call a route. The operator may call them all.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Access {
    Public,
    /// Anyone in the team that the path names, or in any team where it names none.
    Member,
    Needs(Permission),
    Operator,
}

/// Whose the token is.
#[derive(Debug, Clone)]
pub enum Identity {
    Operator,
    Member { team: Box<Team>, name: Name, role: Role },
    User(Box<EndUser>),
}

#[derive(Debug, Clone)]
pub struct EndUser {
    pub team: Team,
    pub user: User,
    pub agents: Vec<Name>,
}

/// Someone who was let into the team that the path names.
#[derive(Debug, Clone)]
pub struct Caller {
    pub team: Team,
    pub principal: Principal,
    pub viewer: Viewer,
    /// Only a member has one.
    role: Option<Role>,
}

impl Caller {
    pub fn is_operator(&self) -> bool {
        self.principal == Principal::Operator
    }

    /// Whom its runs are for, given the user that its request names.
    pub fn acting_for(&self, named: Option<UserId>) -> Result<Option<UserId>, Problem> {
        match (self.viewer.user(), named) {
            (Some(_), Some(_)) => {
                Err(ProblemCode::Forbidden
                    .because("user: an end user's token says whom it is for; leave it out"))
            }
            (own, named) => Ok(own.map(|own| own.id.clone()).or(named)),
        }
    }

    pub fn check_may_run(&self, agent: &Name) -> Result<(), Problem> {
        if self.viewer.may_run(agent) { Ok(()) } else { Err(Problem::not_found("agent", agent)) }
    }

    pub fn require(&self, permission: Permission) -> Result<(), Problem> {
        let least = permission.least_role();
        if self.viewer != Viewer::Member {
            return Err(members_only());
        }
        match self.role.filter(|role| *role < least) {
            None => Ok(()),
            Some(role) => Err(ProblemCode::Forbidden.because(format!(
                "this needs the permission `{permission}`, which comes with the role `{least}`; yours is `{role}`"
            ))),
        }
    }
}

/// The team that the path names, on a public route that checks its caller in its own way.
pub struct PathTeam(pub Team);

impl Api {
    /// Leaves the [`Identity`] and the [`Caller`] in the request, for its handler.
    pub(crate) async fn admit(&self, access: Access, is_for_users: bool, request: &mut Parts) -> Result<()> {
        if access == Access::Public {
            return Ok(());
        }
        let named = team_in_path(request).await?;
        let identity = self.identify(&request.headers, named.as_deref()).await?;
        let is_a_user = matches!(identity, Identity::User(_));
        if let Some(named) = named {
            let caller = match &identity {
                Identity::Operator => Caller {
                    team: self.team_called(&named).await?,
                    principal: Principal::Operator,
                    viewer: Viewer::Member,
                    role: None,
                },
                Identity::Member { team, name, role } if team.name.is(&named) => Caller {
                    team: (**team).clone(),
                    principal: Principal::Member(name.clone()),
                    viewer: Viewer::Member,
                    role: Some(*role),
                },
                Identity::User(it) if it.team.name.is(&named) => Caller {
                    team: it.team.clone(),
                    principal: Principal::User(it.user.id.clone()),
                    viewer: Viewer::User { user: it.user.clone(), agents: it.agents.clone() },
                    role: None,
                },
                Identity::Member { .. } | Identity::User(_) => return Err(no_team(&named)),
            };
            if let Access::Needs(permission) = access
                && !is_a_user
            {
                caller.require(permission)?;
            }
            request.extensions.insert(caller);
        }
        if is_a_user && !is_for_users {
            return Err(members_only().into());
        }
        if access == Access::Operator && !matches!(identity, Identity::Operator) {
            return Err(ProblemCode::Forbidden.because("this needs the operator's token").into());
        }
        request.extensions.insert(identity);
        Ok(())
    }

    /// A JWT is known only to the `team` whose provider issued it.
    pub(crate) async fn identify(&self, headers: &HeaderMap, team: Option<&str>) -> Result<Identity> {
        let refuse = |detail| ApiError::from(ProblemCode::Unauthenticated.because(detail));
        let token =
            bearer_token(headers).ok_or_else(|| refuse("send a token as `Authorization: Bearer TOKEN`"))?;
        let digest = sha256_hex(token);
        let is_token = |known: &SecretString| {
            sha256_hex(known.expose_secret()).as_bytes().ct_eq(digest.as_bytes()).into()
        };
        if self.operator.accepted().await?.iter().any(is_token) {
            return Ok(Identity::Operator);
        }
        if token.starts_with(crate::user_tokens::PREFIX) {
            let known = self
                .holder_of(token)
                .await?
                .ok_or_else(|| refuse("the token has expired or been withdrawn; get a new one"))?;
            return Ok(Identity::User(known.into()));
        }
        if let Some(team) = team
            && let Some(known) = self.subject_of(token, team).await?
        {
            return Ok(Identity::User(known.into()));
        }
        if let Some(bearer) = self.store.bearer(&digest).await?
            && let Some(team) = self.store.team(bearer.team).await?
        {
            return Ok(Identity::Member { team: Box::new(team.value), name: bearer.name, role: bearer.role });
        }
        Err(refuse(
            "the token is not known; if it was rotated or removed, ask the team's admin for a new one",
        ))
    }

    pub(crate) async fn scope(&self, caller: &Caller) -> Result<oa_runs::Scope> {
        Ok(self.runs.reader().scope(caller.team.id, caller.viewer.clone()).await?)
    }

    /// The run, if the caller may see it.
    pub(crate) async fn run(&self, caller: &Caller, id: RunId) -> Result<RunRef> {
        Ok(self.runs.reader().find(&self.scope(caller).await?, id).await?)
    }

    async fn team_called(&self, name: &str) -> Result<Team> {
        let valid = name.parse().map_err(|_| no_team(name))?;
        Ok(self.store.team_named(&valid).await?.ok_or_else(|| no_team(name))?.value)
    }
}

fn bearer_token(headers: &HeaderMap) -> Option<&str> {
    let (scheme, token) = headers.get(AUTHORIZATION)?.to_str().ok()?.trim().split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then_some(token.trim())
}

async fn team_in_path(request: &mut Parts) -> Result<Option<String>> {
    Ok(path_parameters(request).await?.into_iter().find(|(key, _)| key == "team").map(|(_, name)| name))
}

fn members_only() -> Problem {
    ProblemCode::Forbidden.because("an end user's token cannot do this")
}

fn no_team(name: &str) -> ApiError {
    Problem::not_found("team", clip(name, 80)).into()
}

/// A route that asks for a caller without admitting one fails closed.
fn admitted<T: Clone + Send + Sync + 'static>(request: &Parts) -> Result<T> {
    let found = request.extensions.get::<T>().cloned();
    found.ok_or_else(|| ProblemCode::Internal.because("the route does not identify its caller").into())
}

impl FromRequestParts<Api> for Caller {
    type Rejection = ApiError;

    async fn from_request_parts(request: &mut Parts, _: &Api) -> Result<Self> {
        admitted(request)
    }
}

impl FromRequestParts<Api> for Identity {
    type Rejection = ApiError;

    async fn from_request_parts(request: &mut Parts, _: &Api) -> Result<Self> {
        admitted(request)
    }
}

impl FromRequestParts<Api> for PathTeam {
    type Rejection = ApiError;

    async fn from_request_parts(request: &mut Parts, api: &Api) -> Result<Self> {
        api.team_called(&team_in_path(request).await?.unwrap_or_default()).await.map(Self)
    }
}
