//! Has the agent confirm, join, split and title the groups that words propose.
//!
//! Its answer is stored for each incident that it was shown, so their runs do not ask again. It
//! can only arrange the numbers that it is given.

use std::collections::HashSet;

use mendloop_adapters::agent::{Call, Schema};
use mendloop_adapters::checkout::{Checkout, inherited};
use mendloop_adapters::target::Target;
use mendloop_engine::{Context, StepError};
use mendloop_state::{Commit, StoreError, Table};

use mendloop_steps::{Project, StepEnv};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::Member;

type Result<T, E = StepError> = std::result::Result<T, E>;

const ROLE: &str = "group";
const TITLE_CHARS: usize = 160;

/// What came of showing an incident to the agent.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Sorted {
    Group {
        title: String,
        fingerprints: Vec<String>,
    },
    /// The words' proposal stands.
    Unanswered,
}

#[derive(Deserialize)]
struct Answer {
    groups: Vec<Group>,
}

#[derive(Deserialize)]
struct Group {
    title: String,
    members: Vec<usize>,
}

fn key(member: &Member) -> String {
    format!("sorted/{}", member.id)
}

impl Sorted {
    pub(crate) async fn of(context: &Context, member: &Member) -> Result<Option<Self>, StoreError> {
        Ok(context.store().read(Table::Notes, &key(member)).await?.map(|stored| stored.value))
    }

    pub(crate) fn forget(commit: &mut Commit, member: &Member) {
        commit.delete(Table::Notes, &key(member));
    }
}

/// Asks about the `proposed` groups, and stores the answer for each of their members.
pub(crate) async fn sort(
    project: &Project,
    context: &Context,
    prompt: &str,
    proposed: &[Vec<Member>],
) -> Result<()> {
    let env = StepEnv::of_step(project, context);
    // Indented text is a code block that nothing in it can close.
    let mut prompt = format!("{}\n\n", prompt.trim_end());
    let mut members = Vec::new();
    for group in proposed {
        for member in group {
            members.push(member);
            prompt += &format!("    {}: {}\n", members.len(), json!(member.title));
        }
        prompt += "\n";
    }
    let sorted = match env.tidy(ask(&env, context, &prompt)).await {
        Ok(Ok(answer)) => arrange(answer, &members),
        Err(cause) if env.cancel.is_cancelled() => return Err(cause),
        failed => {
            let why =
                failed.map_or_else(|cause| cause.to_string(), |it| it.err().unwrap_or_default());
            let why = why.lines().next().unwrap_or_default();
            env.say(format!("The agent gave no groups, so words alone decide: {why:.200}"));
            vec![Sorted::Unanswered; members.len()]
        }
    };
    let mut commit = Commit::default();
    for (member, sorted) in members.into_iter().zip(sorted) {
        commit.put(Table::Notes, &key(member), &sorted)?;
    }
    Ok(context.store().commit(commit).await?)
}

async fn ask(env: &StepEnv<'_>, context: &Context, prompt: &str) -> Result<Result<Answer, String>> {
    let group = json!({
        "type": "object",
        "additionalProperties": false,
        "required": ["title", "members"],
        "properties": {"title": {"type": "string"}, "members": {"type": "array", "items": {"type": "integer"}}},
    });
    let groups = json!({"type": "array", "items": group});
    let schema = Schema::new(
        &json!({"additionalProperties": false, "required": ["groups"], "properties": {"groups": groups}}),
    )?;
    let toolchain = inherited().filter(|(name, _)| name == "PATH").collect();
    let target = Target { toolchain, ..Target::default() };
    let checkout = Checkout::empty(env, &target).await?;
    let answer = Call::new(env, context, &checkout, ROLE).ask(prompt, &schema).await?;
    Ok(answer.and_then(|answer| Answer::deserialize(answer).map_err(|cause| cause.to_string())))
}

/// Each member's group. One that is named twice stays in the first, and one that is not named is alone.
fn arrange(answer: Answer, members: &[&Member]) -> Vec<Sorted> {
    let alone = |member: &&Member| Sorted::Group {
        title: member.title.clone(),
        fingerprints: vec![member.fingerprint.clone()],
    };
    let mut sorted: Vec<Sorted> = members.iter().map(alone).collect();
    let mut named = HashSet::new();
    for Group { title, members: mut numbers } in answer.groups {
        numbers.retain(|number| (1..=members.len()).contains(number) && named.insert(*number));
        let Some(first) = numbers.first() else { continue };
        let title = if title.trim().is_empty() { &members[first - 1].title } else { &title };
        let group = Sorted::Group {
            title: title.trim().replace(char::is_control, " ").chars().take(TITLE_CHARS).collect(),
            fingerprints: numbers
                .iter()
                .map(|number| members[number - 1].fingerprint.clone())
                .collect(),
        };
        numbers.iter().for_each(|number| sorted[number - 1] = group.clone());
    }
    sorted
}
