//! One step's use of an agent: within its scopes and budgets, watched, and resumable.

use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use mendloop_engine::{Context, Period, StepError};
use mendloop_state::Timestamp;
use mendloop_steps::StepEnv;
use mendloop_steps::error::Result;
use mendloop_steps::process::{self, Finished, Process};
use mendloop_steps::sandbox::Method;
use serde_json::Value;

use super::budget::{Meter, Spent};
use super::conversation::{Conversation, State};
use super::driver::{Driver, Ending, Heard, Request};
use super::schema::redact_answer;
use super::settings::{NETWORK, WRITE, secrets_in};
use super::sign_in::SignIn;
use super::{AgentKind, AgentSettings, Schema, Usage};
use crate::budget::BudgetSettings;
use crate::checkout::{Checkout, inherited};

/// How often a running agent is charged and checked.
const TICK: Duration = Duration::from_secs(1);
/// `agent.stall` for a program that is known to report as it works.
const STALL: Duration = Duration::from_secs(10 * 60);
const FIRST_PAUSE: Duration = Duration::from_secs(60);
const LONGEST_PAUSE: Duration = Duration::from_secs(3600);
/// A rate limit that is said to last longer is tried again after this.
const LONGEST_LIMIT: Duration = Duration::from_secs(24 * 3600);
/// An account goes into a commit and a pull request.
const ACCOUNT_BYTES: usize = 6000;
const GO_ON: &str = "Go on from where this conversation stopped. The task, once more:\n\n";

pub struct Call<'a> {
    env: &'a StepEnv<'a>,
    context: &'a Context,
    checkout: &'a Checkout<'a>,
    role: &'a str,
    scopes: Vec<String>,
    /// Whether the step will run again and go on with the conversation.
    unfinished: AtomicBool,
}

/// Why mendloop ended an agent.
enum Cut {
    Budget(Spent),
    Stall(Duration),
}

/// One start of the agent, after it has ended.
struct Attempt {
    finished: Finished,
    cut: Option<Cut>,
    ending: Option<Ending>,
    answer: std::result::Result<String, String>,
    /// It was to resume a conversation, and did not find it.
    lost: bool,
    is_over: bool,
}

impl<'a> Call<'a> {
    pub fn new(
        env: &'a StepEnv<'a>,
        context: &'a Context,
        checkout: &'a Checkout<'a>,
        role: &'a str,
    ) -> Self {
        Self { env, context, checkout, role, scopes: Vec::new(), unfinished: false.into() }
    }

    /// Gives the agent those of `scopes` that the configuration grants, and no others.
    pub fn with_scopes(mut self, scopes: &[String]) -> Self {
        let granted = &self.env.project.settings::<AgentSettings>().scopes;
        self.scopes = scopes.iter().filter(|scope| granted.contains(scope)).cloned().collect();
        self
    }

    /// Ends the run unless the configuration grants all that a step declares.
    pub fn require(env: &StepEnv, scopes: &[String]) -> Result<()> {
        match env.project.settings::<AgentSettings>().missing(scopes).as_slice() {
            [] => Ok(()),
            missing => Err(StepError::stop(
                "needs-scopes",
                format!(
                    "the step needs what `agent.scopes` does not grant: {}",
                    missing.join(", ")
                ),
                format!("Grant that in mendloop.toml, then run `mendloop retry {}`.", env.run),
            )),
        }
    }

    /// Has the agent edit the checkout, and gives the end of what it said about that.
    pub async fn work(&self, prompt: &str) -> Result<Option<String>> {
        Self::require(self.env, &[WRITE.into()])?;
        let said = self.converse(prompt, None, true).await?.unwrap_or_default();
        let said = self.env.project.redactor.redact(said.trim());
        let start = said.ceil_char_boundary(said.len().saturating_sub(ACCOUNT_BYTES));
        let mark = if start > 0 { "[…] " } else { "" };
        Ok((!said.is_empty()).then(|| format!("{mark}{}", &said[start..])))
    }

    /// Has the agent answer in words. The inner error says why there is no answer.
    pub async fn tell(&self, prompt: &str) -> Result<std::result::Result<String, String>> {
        let answer = self.converse(prompt, None, false).await?;
        Ok(answer.and_then(|text| match text.trim() {
            "" => Err("the answer is empty".into()),
            text => Ok(self.env.project.redactor.redact(text).into_owned()),
        }))
    }

    /// Has the agent answer in JSON. The inner error says why the answer does not fit `schema`.
    pub async fn ask(
        &self,
        prompt: &str,
        schema: &Schema,
    ) -> Result<std::result::Result<Value, String>> {
        let redactor = &self.env.project.redactor;
        let answer = self.converse(prompt, Some(schema), false).await?;
        let mut answer = answer.and_then(|text| schema.read(&text));
        match &mut answer {
            Ok(answer) => redact_answer(redactor, answer),
            Err(misfit) => *misfit = redactor.redact(misfit).into_owned(),
        }
        Ok(answer)
    }

    /// The prompt that sends an answer back.
    pub fn correction(prompt: &str, mistakes: &[String]) -> String {
        format!(
            "{prompt}\nYour last answer was refused. Correct this:\n- {}\n",
            mistakes.join("\n- ")
        )
    }

    async fn converse(
        &self,
        prompt: &str,
        schema: Option<&Schema>,
        edits: bool,
    ) -> Result<std::result::Result<String, String>> {
        let project = self.env.project;
        let agent = project.settings::<AgentSettings>();
        super::require_sandbox(project)?;
        let conversation = Conversation::of(project, self.context)?;
        let mut state = conversation.open()?;
        let incident = self.checkout.incident(self.context);
        self.unfinished.store(true, Ordering::Relaxed);
        loop {
            let driver = agent.kind.driver().ok_or_else(|| {
                StepError::fatal(
                    "this step needs a model; set [agent] in mendloop.toml, then retry",
                )
            })?;
            let mut meter =
                Meter::new(self.context, project.settings::<BudgetSettings>(), incident.as_deref());
            let left = meter.admit().await?.map_err(|spent| self.out_of(spent))?;
            let request = Request {
                agent,
                root: &self.checkout.root,
                repo: project.settings(),
                conversation: &conversation,
                schema,
                state: &state,
                edits,
                network: self.scopes.iter().any(|scope| scope == NETWORK),
                confined: Method::of(project.settings()).is_some(),
                allowance: left.cost,
            };
            let (turn, next) = self.turn(driver, &request, prompt, &mut meter, left.time).await?;
            if turn.lost {
                self.env.say("The agent cannot resume its conversation. Starting a new one.");
                state = State::default();
                continue;
            }
            let limited = matches!(turn.ending, Some(Ending::Limited(..)));
            state = State { limits: if limited { next.limits + 1 } else { 0 }, ..next };
            conversation.save(&state)?;
            if meter.charged().cost > 0.0 {
                self.env.say(format!("The agent used {}.", meter.charged()));
            }
            return self.judge(turn, &state, &meter).await;
        }
    }

    /// Starts the agent once, and gives the conversation's state after that.
    async fn turn(
        &self,
        listening: Arc<dyn Driver>,
        request: &Request<'_>,
        prompt: &str,
        meter: &mut Meter<'_>,
        time: Duration,
    ) -> Result<(Attempt, State)> {
        let heard = Heard::new(request.agent.price, request.state);
        let heard = Arc::new(Mutex::new(heard));
        let driver = Arc::clone(&listening);
        let driver = &*driver;
        let sign_in = SignIn::of(request.agent);
        let mut process = self.process(driver, request, &sign_in, prompt)?;
        let ears = Arc::clone(&heard);
        process.listener =
            Some(Arc::new(move |stream, chunk| lock(&ears).push(&*listening, stream, chunk)));
        let stop = process.stop.clone();
        let ended = tokio_util::sync::CancellationToken::new();
        let loan = self.checkout.lend_repository()?;
        let running = async {
            let _ended = ended.drop_guard_ref();
            process.run(self.env).await
        };
        let watching = async {
            // The agent does not outlive its watch, whatever ends that.
            let _stop = stop.drop_guard_ref();
            let mut pause = time.min(TICK);
            while ended.run_until_cancelled(tokio::time::sleep(pause)).await.is_some() {
                meter.charge(take_stock(driver, request, None, &heard)?.0).await?;
                match meter.left().await? {
                    Ok(left) => pause = left.time.min(TICK),
                    Err(spent) => return Ok(Some(Cut::Budget(spent))),
                }
                if let Some(limit) = stalled(driver, request, &lock(&heard)) {
                    return Ok(Some(Cut::Stall(limit)));
                }
            }
            Result::Ok(None)
        };
        let (finished, cut) = tokio::join!(running, watching);
        let (usage, state) = take_stock(driver, request, finished.as_ref().ok(), &heard)?;
        meter.charge(usage).await?;
        loan.end()?;
        if let Some(home) = &sign_in.home {
            request.conversation.return_login(home)?;
        }
        let finished = finished?;
        let cut = cut?;
        let heard = lock(&heard);
        let was_ended =
            (finished.exit.0.is_none() && !heard.is_over) || finished.unstarted.is_some();
        let lost = request.state.session.is_some() && heard.session.is_none() && !was_ended;
        let ending = heard.ending.clone();
        let answer = heard.answer.clone();
        Ok((Attempt { finished, cut, ending, answer, lost, is_over: heard.is_over }, state))
    }

    fn process(
        &self,
        driver: &dyn Driver,
        request: &Request,
        sign_in: &SignIn,
        prompt: &str,
    ) -> Result<Process> {
        let project = self.env.project;
        let agent = request.agent;
        let launch = driver.prepare(request)?;
        let launcher = agent.launcher();
        // The agent's own script is the user's copy, which need not be committed and cannot be edited from here.
        let own_copy = |(position, word): (usize, &String)| match project.root.join(word) {
            file if file.is_file() && (position == 1 || (position == 0 && word.contains('/'))) => {
                file.to_string_lossy().into_owned()
            }
            _ => word.clone(),
        };
        let mut argv: Vec<String> = launcher.iter().enumerate().map(own_copy).collect();
        argv.extend([launch.arguments, agent.args.clone(), launch.last].concat());
        let preface = if request.state.session.is_some() { GO_ON } else { "" };
        let prompt = format!("{preface}{}{}", project.redactor.redact(prompt), launch.postscript);
        let mut process = Process {
            timeout: Some(agent.timeout.0),
            heading: Some(format!("{}: {}", self.role, process::display(&launcher))),
            ..self.checkout.process(&argv, "")
        };
        driver.brief(request, prompt, &mut process);
        let is_granted = |name: &str| secrets_in(&self.scopes).any(|secret| secret == name);
        process
            .command
            .envs(&sign_in.variables)
            .envs(inherited().filter(|(name, _)| is_granted(name)));
        process.command.envs(launch.variables).envs(process::step_variables(self.context));
        process
            .command
            .env("MENDLOOP_ROLE", self.role)
            .env("MENDLOOP_SCOPES", self.scopes.join(" "));
        let conversation = request.conversation;
        let home = sign_in.home.as_ref().filter(|_| request.confined);
        if let Some(home) = home {
            conversation.furnish(home)?;
            process.command.env(home.variable, conversation.shared());
        }
        if let Some(cell) = &mut process.cell {
            cell.writable
                .extend([conversation.shared()].into_iter().chain(home.map(|it| it.login.clone())));
            cell.readable.push(conversation.folder().into());
            cell.programs.extend(
                argv.iter().map(PathBuf::from).filter(|it| it.is_absolute() && it.is_file()),
            );
            cell.passed.extend(agent.env.clone());
            cell.hosts.extend(agent.network.iter().chain(&sign_in.hosts).cloned());
            cell.web = request.network;
            if agent.kind == AgentKind::Acp {
                // Its sessions are somewhere in its home, which must outlast a throwaway checkout.
                cell.private = conversation.folder().join("home");
            }
        }
        Ok(process)
    }

    async fn judge(
        &self,
        Attempt { finished, cut, ending, answer, is_over, .. }: Attempt,
        state: &State,
        meter: &Meter<'_>,
    ) -> Result<std::result::Result<String, String>> {
        let project = self.env.project;
        let said = |words: &str| project.redactor.redact(words).into_owned();
        self.unfinished.store(false, Ordering::Relaxed);
        if let Some(why) = &finished.unstarted {
            return Err(StepError::fatal(format!(
                "{why} (see `mendloop doctor`, and [agent] in mendloop.toml)"
            )));
        }
        // A program may exit badly over an answer that did not fit, which is for the caller to send back.
        let is_done =
            ending == Some(Ending::Done) && (finished.exit.passed() || is_over || answer.is_err());
        if is_done {
            return Ok(answer);
        }
        let stall = match (cut, meter.left().await?) {
            (Some(Cut::Budget(spent)), _) | (_, Err(spent)) => return Err(self.out_of(spent)),
            (Some(Cut::Stall(limit)), _) => Some(Period(limit)),
            (None, Ok(_)) => None,
        };
        Err(match (ending, stall) {
            (Some(Ending::Limited(why, lifts)), _) => {
                self.unfinished.store(true, Ordering::Relaxed);
                let summary = format!("the agent met a rate limit ({:.300})", said(&why));
                StepError::park("rate-limit", summary, resume_at(lifts, state.limits))
            }
            (Some(Ending::Refused(why)), _) => StepError::fatal(format!(
                "the agent's model refuses it: {}; check its key or login with `mendloop doctor`{}",
                said(&why),
                finished.refusals.note()
            )),
            (Some(Ending::Failed(why)), _) => StepError::new(format!(
                "the agent failed: {}{}",
                said(&why),
                finished.refusals.note()
            )),
            (_, Some(limit)) => StepError::new(format!(
                "the agent stalled: it was silent for {limit} (`agent.stall`){}",
                finished.last_words()
            )),
            _ => StepError::new(format!(
                "the agent ended with {}{}{}",
                finished.exit,
                match finished.exit.0 {
                    Some(0) => ", and never said that it had finished",
                    Some(_) => "",
                    None => " (`agent.timeout`)",
                },
                finished.last_words()
            )),
        })
    }

    fn out_of(&self, spent: Spent) -> StepError {
        self.unfinished.store(spent.waits(), Ordering::Relaxed);
        spent.into_error(self.context)
    }
}

impl Drop for Call<'_> {
    fn drop(&mut self) {
        if !*self.unfinished.get_mut()
            && let Ok(conversation) = Conversation::of(self.env.project, self.context)
        {
            conversation.remove();
        }
    }
}

fn lock(heard: &Mutex<Heard>) -> MutexGuard<'_, Heard> {
    heard.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Saves what is needed to resume, and gives that with what this start has used so far.
fn take_stock(
    driver: &dyn Driver,
    request: &Request,
    finished: Option<&Finished>,
    heard: &Mutex<Heard>,
) -> Result<(Usage, State)> {
    let mut heard = lock(heard);
    driver.look(request, finished, &mut heard);
    let state = heard.state(request.state);
    request.conversation.save(&state)?;
    Ok((heard.usage, state))
}

/// The limit on silence that the agent has passed, if it has.
fn stalled(driver: &dyn Driver, request: &Request, heard: &Heard) -> Option<Duration> {
    let stall = request.agent.stall.map(|stall| stall.0);
    let stall = stall.or(driver.has_events().then_some(STALL))?;
    // It has nothing to say while the project's tests run.
    let command = if heard.waiting > 0 { request.repo.timeout.0 } else { Duration::ZERO };
    Some(stall.saturating_add(command)).filter(|limit| heard.silence() > *limit)
}

/// When to try again after the `limits`th rate limit in a row.
fn resume_at(lifts: Option<Timestamp>, limits: u32) -> Timestamp {
    let now = Timestamp::now();
    let doubled = FIRST_PAUSE.saturating_mul(2u32.saturating_pow(limits.saturating_sub(1)));
    match lifts.filter(|lifts| limits == 1 || *lifts > now) {
        Some(lifts) => lifts.clamp(now + TICK, now + LONGEST_LIMIT),
        None => now + doubled.min(LONGEST_PAUSE),
    }
}
