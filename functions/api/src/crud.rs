//! The five routes of a kind of resource, with their ETags, races and limits, from what is particular to it.

use async_trait::async_trait;
use oa_domain::TeamId;
use oa_store::{Item, StoreError};
use serde::de::DeserializeOwned;

use crate::audit::Audited;
use crate::prelude::*;

pub type Viewer<T> = Box<dyn Fn(Named<T>) -> <T as Shown>::View + Send + Sync>;

/// All that a kind needs for [`reads`].
#[async_trait]
pub trait Shown: Resource + 'static {
    type View: Serialize + JsonSchema + Send + Sync + 'static;

    /// Reads what any number of views need, once.
    async fn viewer(api: &Api, team: TeamId) -> Result<Viewer<Self>>;
}

#[async_trait]
pub trait Crud: Shown + Audited {
    type Request: DeserializeOwned + JsonSchema + Send + Sync + 'static;

    /// What changing one needs. Every member may read them.
    const PERMISSION: Permission;
    /// How many a team may have.
    const MOST: Option<usize> = None;

    fn name(request: &Self::Request) -> &Name;

    /// Checks the request and seals its secrets. `old` is what it replaces.
    async fn define(api: &Api, team: TeamId, request: &Self::Request, old: Option<&Self>) -> Result<Self>;

    /// What is written in the same transaction as `new`.
    async fn beside(_: &Api, _: TeamId, _old: Option<&Self>, _new: &Named<Self>) -> Result<Write> {
        Ok(Write::new())
    }

    /// Deletes the item, unless it has changed, with all that is its own, in `write`.
    async fn remove(api: &Api, team: TeamId, item: Item<Named<Self>>, write: Write)
    -> Result<(), StoreError>;
}

/// The routes that list a kind and get one, for a kind whose writes are its own.
pub fn reads<T: Shown>() -> [Route; 2] {
    let (noun, all) = (T::NOUN, format!("/teams/{{team}}/{}", T::KIND.plural()));
    let id = noun.to_lowercase().replace(' ', "_");
    [
        Route::get(&all, Member, list::<T>).named(&format!("list_{id}s"), &format!("List the {noun}s")),
        Route::get(&format!("{all}/{{name}}"), Member, get::<T>)
            .named(&format!("get_{id}"), &format!("Get one {noun}")),
    ]
}

/// `limit` bounds a request's body.
pub fn routes<T: Crud>(example: Value, limit: usize) -> Vec<Route> {
    let (noun, plural, writer) = (T::NOUN, T::KIND.plural(), Needs(T::PERMISSION));
    let all = format!("/teams/{{team}}/{plural}");
    let one = format!("{all}/{{name}}");
    let [list, get] = reads::<T>();
    vec![
        Route::post(&all, writer, create::<T>)
            .named(&format!("create_{noun}"), &format!("Add a {noun}"))
            .limit(limit)
            .example(example.clone()),
        list,
        get,
        Route::put(&one, writer, replace::<T>)
            .named(&format!("replace_{noun}"), &format!("Replace a {noun}"))
            .limit(limit)
            .example(example),
        Route::delete(&one, writer, delete::<T>)
            .named(&format!("delete_{noun}"), &format!("Delete a {noun}")),
    ]
}

async fn create<T: Crud>(
    State(api): State<Api>,
    caller: Caller,
    Json(request): Json<T::Request>,
) -> Result<Made<T::View>> {
    Ok(save::<T>(&api, &caller, &request, None).await?.made())
}

async fn list<T: Shown>(
    State(api): State<Api>,
    caller: Caller,
    Query(paging): Query<Paging>,
) -> Result<Json<List<T::View>>> {
    api.list(caller.team.id, &paging, T::viewer(&api, caller.team.id).await?).await
}

async fn get<T: Shown>(
    State(api): State<Api>,
    caller: Caller,
    Path(name): Path<Name>,
) -> Result<Tagged<T::View>> {
    let item = api.load(caller.team.id, &name).await?;
    Ok(Tagged::new(T::viewer(&api, caller.team.id).await?(item.value), item.revision))
}

async fn replace<T: Crud>(
    State(api): State<Api>,
    caller: Caller,
    Path(name): Path<Name>,
    if_match: IfMatch,
    Json(request): Json<T::Request>,
) -> Result<Tagged<T::View>> {
    same_name(&name, T::name(&request))?;
    save::<T>(&api, &caller, &request, Some(&if_match)).await
}

async fn delete<T: Crud>(
    State(api): State<Api>,
    caller: Caller,
    Path(name): Path<Name>,
    if_match: IfMatch,
) -> Result<NoContent> {
    let team = caller.team.id;
    let attempt = || async {
        let (item, mut write) = (api.load_matching::<T>(team, &name, &if_match).await?, Write::new());
        api.audit(&mut write, &caller, Some(&item.value), None)?;
        Ok(T::remove(&api, team, item, write).await?)
    };
    api.retrying(attempt).await?;
    Ok(NoContent)
}

/// Goes through the team's ledger, so that nothing which the request names is deleted meanwhile.
async fn save<T: Crud>(
    api: &Api,
    caller: &Caller,
    request: &T::Request,
    replacing: Option<&IfMatch>,
) -> Result<Tagged<T::View>> {
    let (team, name) = (caller.team.id, T::name(request));
    let attempt = || async {
        let mut ledger = api.store.open_ledger(team).await?;
        let item = match replacing {
            Some(if_match) => Some(api.load_matching::<T>(team, name, if_match).await?),
            None => None,
        };
        let old = item.as_ref().map(|item| &item.value);
        let body = old.map(|old| &old.body);
        let named = api.named(old, name.clone(), T::define(api, team, request, body).await?);
        let beside = T::beside(api, team, body, &named).await?;
        if old.is_none() {
            check_room::<T>(api, team, name).await?;
        }
        ledger.write().put(T::key(team, name), &named, Expect::unchanged(item.as_ref()))?.extend(beside);
        api.audit(ledger.write(), caller, old, Some(&named))?;
        Ok((named, ledger.commit().await?))
    };
    let (named, revision) = api.in_turn(team, attempt).await?;
    Ok(Tagged::new(T::viewer(api, team).await?(named), revision))
}

async fn check_room<T: Crud>(api: &Api, team: TeamId, name: &Name) -> Result<()> {
    api.check_free::<T>(team, name).await?;
    if let Some(most) = T::MOST
        && api.store.keys(T::partition(team).query()).await?.len() >= most
    {
        let plural = T::KIND.plural();
        return Err(Problem::invalid(format!("the team has {most} {plural}, which is the limit")).into());
    }
    Ok(())
}
