//! The requests and replies of `noul`, `choose` and `score`, each for questions of its own type.

use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::{Count, misshapen, read};
use oa_domain::decision::{Answer, Question};
use oa_domain::model::Failure;

/// A vendor's rounding can carry a number just past its range.
const ROUNDING: f64 = 1e-6;

pub fn request(model: &str, state: &Value, questions: &[&Question]) -> Value {
    let questions = questions.iter().map(|question| {
        let mut wire = json!(question);
        wire.as_object_mut().and_then(|fields| fields.shift_remove("type"));
        wire
    });
    json!({"model": model, "state": state, "questions": Value::from_iter(questions)})
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", expecting = "{answers, inputTokens}")]
struct Response {
    answers: Vec<Map<String, Value>>,
    #[serde(default)]
    input_tokens: Count,
}

/// The answers that `handler` gave to `questions`, and the tokens that they took.
pub fn reply(handler: &str, questions: &[&Question], reply: &Value) -> Result<(Vec<Answer>, u64), Failure> {
    let Response { answers, input_tokens } = read(reply).map_err(|fault| misshapen(handler, fault))?;
    if answers.len() != questions.len() {
        return Err(misshapen(
            handler,
            format!("{} answers to {} questions", answers.len(), questions.len()),
        ));
    }
    let answers = answers.into_iter().zip(questions).enumerate().map(|(index, (mut fields, question))| {
        fields.insert("type".into(), handler.into());
        let answer = read(&fields.into()).and_then(|answer| check(question, &answer).map(|()| answer));
        answer.map_err(|fault| misshapen(handler, format!("`answers[{index}]`: {fault}")))
    });
    Ok((answers.collect::<Result<_, _>>()?, input_tokens.0))
}

fn check(question: &Question, answer: &Answer) -> Result<(), String> {
    match (question, answer) {
        (Question::Noul { .. }, Answer::Noul { probability }) => within("`probability`", *probability, 1),
        (Question::Choose { options, .. }, Answer::Choose { choice, probabilities }) => {
            let is_offered = |key: &String| options.iter().any(|option| option.key == *key);
            if !is_offered(choice) || !probabilities.keys().all(is_offered) {
                return Err("`choice` and the keys of `probabilities` must be keys of the options".into());
            }
            probabilities.values().try_for_each(|each| within("a probability", *each, 1))
        }
        (Question::Score { levels, .. }, Answer::Score { score, probabilities }) => {
            if probabilities.len() != levels.len() {
                return Err(format!("{} probabilities for {} levels", probabilities.len(), levels.len()));
            }
            within("`score`", *score, levels.len().saturating_sub(1))?;
            probabilities.iter().try_for_each(|each| within("a probability", *each, 1))
        }
        _ => Err("it answers another type of question".into()),
    }
}

fn within(what: &str, value: f64, most: usize) -> Result<(), String> {
    let fits = (-ROUNDING..=most as f64 + ROUNDING).contains(&value);
    if fits { Ok(()) } else { Err(format!("{what} is {value}, and must be from 0 to {most}")) }
}
