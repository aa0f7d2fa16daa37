//! The calls that another function waits for: decisions, embeddings, speech and trials.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use oa_domain::decision::{DecideRequest, Decision, Question};
use oa_domain::model::{Failure, FailureKind, Message, ModelName, Params, Request, Tokens};
use oa_domain::provider::ModelType;
use oa_domain::speech::Audio;
use oa_domain::usage::{Prices, Usage};
use oa_domain::{Backoff, RunRef, TeamId};
use oa_money::{Quantity, Room};
use oa_ports::message::Cause;
use oa_ports::provider::{Decide, Embed, Embeddings, ProviderCall, Speak, Terms, Trial};
use oa_ports::{PortError, message};

use crate::Providers;
use crate::account::Account;
use crate::alerts::Try;
use crate::completion::Completion;
use crate::dialect::Rules;
use crate::live::Live;
use crate::meter::Meter;
use crate::size::Size;

const HELD_BACK: Backoff = Backoff { first: Duration::from_millis(50), longest: Duration::from_secs(2) };
/// For settling, after the call's own time.
const SLACK: Duration = Duration::from_secs(30);

/// What a call may come to, before it is made.
pub(crate) enum Forecast {
    Tokens(Size),
    Other { likely: Quantity, most: Quantity },
}

/// One such call, ready to be made.
pub(crate) struct Direct<'a> {
    pub providers: &'a Providers,
    pub account: Arc<Account>,
    pub model: ModelName,
    terms: Terms,
    prices: Option<Prices>,
    /// The run that is to hear of its bill, where no answer carries that.
    pub billed_to: Option<RunRef>,
}

impl Providers {
    /// Answers an encoded [`ProviderCall`]. A vendor's failure is an answer, not an error.
    pub async fn answer(&self, payload: Bytes) -> Result<Bytes, PortError> {
        match message::decode(&payload).map_err(|error| PortError::new("reading a provider call", &error))? {
            ProviderCall::Decide(Decide { team, model, request, terms }) => message::encode(
                &async { self.direct(team, model, terms).await?.decide(&request).await }.await,
            ),
            ProviderCall::Embed(Embed { team, model, inputs, terms }) => {
                let embedded = async { self.direct(team, model, terms).await?.embed(&inputs).await };
                message::encode(&embedded.await.map(|(embeddings, _)| embeddings))
            }
            ProviderCall::Render(call) => message::encode(&self.render(call).await),
            ProviderCall::Speak(Speak { team, model, text, voice, terms }) => message::encode(
                &async { self.direct(team, model, terms).await?.speak(&text, voice.as_deref()).await }.await,
            ),
            ProviderCall::Trial(Trial { team, model, kind, prices }) => {
                let tried = async {
                    Direct { prices, ..self.direct(team, model, Terms::default()).await? }.trial(kind).await
                };
                message::encode(&tried.await)
            }
        }
    }

    /// No cache would know whether the caller has just saved a price or a budget.
    pub(crate) async fn direct(
        &self,
        team: TeamId,
        model: ModelName,
        terms: Terms,
    ) -> Result<Direct<'_>, Failure> {
        let account = self.accounts.get(team, &model.provider, u128::MAX).await.map_err(unavailable)??;
        Ok(Direct { providers: self, account, model, terms, prices: None, billed_to: None })
    }
}

impl Direct<'_> {
    async fn decide(&self, request: &DecideRequest) -> Result<Decision, Failure> {
        let call = async {
            let vendor = self.providers.vendor(&self.account, ModelType::Decision)?;
            let decided = vendor.decide(&self.account, &self.model.id, request).await?;
            Ok((decided.answers, Tokens { input: decided.input_tokens, ..Tokens::default() }.into()))
        };
        let once = Size::of_input(serde_json::to_vec(request).map_or(0, |json| json.len()));
        // A vendor may read the state again for each question.
        let size = Size { most_input: once.most_input * request.questions.len() as u64, ..once };
        self.metered(ModelType::Decision, Forecast::Tokens(size), call)
            .await
            .map(|(answers, usage)| Decision { answers, usage })
    }

    async fn embed(&self, inputs: &[String]) -> Result<(Embeddings, Usage), Failure> {
        let size = Size::of_input(inputs.iter().map(String::len).sum());
        let call = async {
            let vendor = self.providers.vendor(&self.account, ModelType::Embedding)?;
            let embedded = vendor.embed(&self.account, &self.model.id, inputs).await?;
            let embedded = embedded.check(inputs.len()).map_err(Failure::accepted)?;
            let tokens = match embedded.input_tokens {
                0 => size.estimate(Tokens::default(), 0),
                input => Tokens { input, ..Tokens::default() },
            };
            Ok((Embeddings { vectors: embedded.vectors }, tokens.into()))
        };
        self.metered(ModelType::Embedding, Forecast::Tokens(size), call).await
    }

    async fn trial(&self, kind: ModelType) -> Result<Usage, Failure> {
        let providers = self.providers;
        providers.alerts.forget(&self.account);
        match kind {
            ModelType::Chat => {
                let request = Request {
                    model: self.model.clone(),
                    params: Params { max_tokens: Some(16), ..Params::default() },
                    system: "".into(),
                    tools: Arc::new([]),
                    messages: vec![Arc::new(Message::user("Reply with the word OK."))],
                    output_schema: None,
                };
                let size = Size::of(&request);
                let account = &*self.account;
                let learned =
                    providers.dialects.recall(account, &self.model.id).await.map_err(unavailable)?;
                let rules = Rules::of(account, &self.model.id, None, &learned);
                let completion = Completion::new(providers, account, request, None, learned, rules, size);
                let call = async {
                    Ok(((), completion.make(&mut Live::new(&providers.ports, None)).await?.tokens.into()))
                };
                Ok(self.metered(ModelType::Chat, Forecast::Tokens(size), call).await?.1)
            }
            ModelType::Decision => {
                let instructions = "Is this a greeting?".into();
                let questions = vec![Question::Noul { instructions, true_means: None, false_means: None }];
                Ok(self.decide(&DecideRequest { state: "Hello.".into(), questions }).await?.usage)
            }
            ModelType::Transcription => Ok(self.transcribe(&Audio::silence()).await?.1),
            ModelType::Speech => Ok(self.speak("Hello.", None).await?.usage),
            ModelType::Embedding => Ok(self.embed(&["Hello.".into()]).await?.1),
        }
    }

    /// Makes the call within the team's budget and the caller's patience, and books it.
    pub async fn metered<T>(
        &self,
        kind: ModelType,
        forecast: Forecast,
        call: impl Future<Output = Result<(T, Quantity), Failure>>,
    ) -> Result<(T, Usage), Failure> {
        let Self { providers, account, model, terms, prices, billed_to } = self;
        let (clock, ids) = (&providers.ports.clock, &providers.ports.ids);
        let deadline = clock.now() + terms.patience;
        let (size, likely, most) = match forecast {
            Forecast::Tokens(size) => (size, size.estimate(Tokens::default(), 0).into(), None),
            Forecast::Other { likely, most } => (Size::of_input(0), likely, Some(most)),
        };
        let mut meter = Meter::new(providers.books(), account, model, terms.agent.clone(), size);
        meter.most = most;
        meter.pricing = meter.pricing.with_prices(*prices);
        meter.check_price(kind, terms.needs_price)?;
        for held in 0.. {
            let pause = HELD_BACK.after(held, ids.fresh());
            match meter.open(deadline + SLACK, held > 0).await.map_err(unavailable)? {
                Room::Enough => break,
                Room::Reserved if clock.now() + pause * 2 < deadline => clock.sleep(pause).await,
                Room::Reserved => {
                    return Err(unavailable(
                        "calls under way could use the rest of the team's monthly_budget_usd",
                    ));
                }
                Room::Spent => {
                    return Err(FailureKind::NoCredit.because("the team has spent its monthly_budget_usd"));
                }
            }
        }
        let outcome = tokio::select! {
            biased;
            outcome = call => outcome,
            () = async { clock.sleep(deadline.since(clock.now())).await } => {
                Err(unavailable(format!("it did not answer within {} s", terms.patience.as_secs_f32().ceil())).accepted())
            }
        };
        let used = match &outcome {
            Ok((_, used)) => Some(*used),
            Err(failure) => failure.was_accepted.then_some(likely),
        };
        let bill = meter.close(used).await;
        let usage = bill.as_ref().map(|bill| bill.charge.usage).unwrap_or_default();
        if let Some((run, bill)) = billed_to.zip(bill)
            && let Err(error) = providers.tell(run, Cause::Billed(bill)).await
        {
            tracing::warn!(team = %run.team, run = %run.id, %error, "a run was not told of a bill");
        }
        providers
            .publish(account, outcome, (!terms.is_for_a_trial).then_some(Try::Only))
            .await
            .map(|(made, _)| (made, usage))
    }
}

pub(crate) fn unavailable(cause: impl ToString) -> Failure {
    FailureKind::Unavailable.because(cause.to_string())
}
