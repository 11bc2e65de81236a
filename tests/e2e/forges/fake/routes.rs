//! The REST calls on a repository.

use super::*;

impl Hub {
    pub(super) fn route(&mut self, path: &str, request: &Request, user: &str) -> Response {
        let asked = request.parameters();
        let body = request.json();
        let wants =
            |name: &str, value: &Value| asked.get(name).is_none_or(|asked| *value == **asked);
        let in_state = |item: &Value| match asked.get("state").map_or("open", String::as_str) {
            "all" => true,
            state => item["state"] == state,
        };
        let parts: Vec<&str> =
            path.trim_start_matches("/repos/bot/app").split('/').skip(1).collect();
        let place = parts.get(1).and_then(|number| number.parse::<usize>().ok()?.checked_sub(1));
        let place = place.filter(|place| *place < self.items.len());
        let ok = |body| Response::json(200, body);
        let is_long = |field: &str, limit| {
            body[field].as_str().is_some_and(|text| text.chars().count() > limit)
        };
        match (&*request.method, &parts[..], place) {
            _ if is_long("title", 256) || is_long("body", 65_536) => {
                refuse(422, "Validation Failed")
            }
            (_, ["issues", ..], Some(place)) if self.deleted.contains(&(place + 1)) => {
                refuse(410, "This issue was deleted")
            }
            ("GET", ["user"], _) if user == APP => {
                refuse(403, "Resource not accessible by integration")
            }
            ("PATCH", ["issues", "comments", id], _) => {
                let comment = &mut self.comments[id.parse::<usize>().unwrap() - 1].1;
                comment["body"] = body["body"].clone();
                ok(comment.clone())
            }
            ("GET", ["pulls", number, "reviews"], _) => {
                page(request, under(&self.reviews, number), None)
            }
            ("GET", ["pulls", _, "reviews", _, "comments"], _) => page(request, Vec::new(), None),
            ("POST", ["pulls", number, "reviews"], _) => {
                let state =
                    if body["event"] == "APPROVE" { "APPROVED" } else { "CHANGES_REQUESTED" };
                let review = json!({"id": self.reviews.len() + 1, "state": state, "body": body["body"], "user": {"login": user}});
                self.reviews.push((number.to_string(), review.clone()));
                ok(review)
            }
            ("GET", ["user"], _) => ok(json!({"login": user})),
            ("GET", [], _) => ok(json!({
                "default_branch": "main", "has_issues": true, "archived": false,
                "permissions": {"admin": user == "bot", "push": user != "stranger" && user != APP, "pull": true},
            })),
            ("GET", ["collaborators", name, "permission"], _) => ok(
                json!({"permission": match *name { "bot" => "admin", "writer" => "write", _ => "read" }}),
            ),
            ("GET", ["issues"], _) => {
                let labelled = |item: &Value| {
                    item["labels"]
                        .as_array()
                        .unwrap()
                        .iter()
                        .any(|label| wants("labels", &label["name"]))
                };
                let found = self.items.iter().rev().filter(|item| {
                    in_state(item)
                        && !self.deleted.iter().any(|gone| item["number"] == *gone)
                        && wants("creator", &item["user"]["login"])
                        && (!asked.contains_key("labels") || labelled(item))
                });
                page_of(request, found.collect(), None, as_issue)
            }
            ("GET", ["pulls"], _) => {
                let found = self.items.iter().rev().filter(|item| {
                    item["head"].is_object()
                        && in_state(item)
                        && wants("head", &item["head"]["label"])
                });
                page_of(request, found.collect(), None, |item| self.as_pull(item))
            }
            ("POST", ["issues" | "pulls"], _) => self.create(&body, user),
            ("GET" | "PATCH", [shelf @ ("issues" | "pulls"), _], Some(place)) => {
                for (field, value) in body.as_object().into_iter().flatten() {
                    self.items[place][field] = value.clone();
                }
                ok(if *shelf == "pulls" {
                    let mut pull = self.as_pull(&self.items[place]);
                    pull["mergeable_state"] = self.mergeable_state.unwrap_or("clean").into();
                    pull
                } else {
                    as_issue(&self.items[place])
                })
            }
            ("POST", ["issues", _, "labels"], Some(place)) => ok(self.label(place, &body, user)),
            ("GET", ["issues", number, "events"], _) => {
                page(request, under(&self.events, number), None)
            }
            ("GET", ["issues", number, "comments"], _) => {
                page(request, under(&self.comments, number), None)
            }
            ("POST", ["issues", number, "comments"], _) => {
                let comment = json!({"id": self.comments.len() + 1, "body": body["body"], "user": {"login": user}, "updated_at": now()});
                self.comments.push((number.to_string(), comment.clone()));
                Response::json(201, comment)
            }
            ("PUT", ["pulls", _, "merge"], Some(place)) => self.merge(place, &body),
            ("POST", ["statuses", commit], _) => {
                self.statuses
                    .retain(|(own, status)| own != commit || status["context"] != body["context"]);
                self.statuses.push((commit.to_string(), body.clone()));
                Response::json(201, body)
            }
            ("GET", ["commits", commit, "status"], _) => {
                page(request, under(&self.statuses, commit), Some("statuses"))
            }
            ("GET", ["commits", _, "check-runs"], _) if self.hides_check_runs => {
                refuse(403, "Resource not accessible by personal access token")
            }
            ("GET", ["commits", commit, "check-runs"], _) => {
                let found = self.runs.iter().filter(|(run, ..)| run["head_sha"] == *commit).map(|(_, job, _)| {
                    json!({"id": job["id"], "name": job["name"], "status": "completed", "conclusion": job["conclusion"], "app": {"slug": "github-actions"}, "check_suite": {"id": job["id"]}})
                });
                page(request, found.collect(), Some("check_runs"))
            }
            ("GET", ["actions", "runs"], _) => {
                let runs = self.runs.iter().rev().map(|(run, ..)| run.clone());
                let found = runs.filter(|run| {
                    wants("head_sha", &run["head_sha"]) && wants("branch", &run["head_branch"])
                });
                page(request, found.collect(), Some("workflow_runs"))
            }
            ("GET", ["actions", "runs", id, "jobs"], _) => page(
                request,
                vec![self.runs[id.parse::<usize>().unwrap() - 1].1.clone()],
                Some("jobs"),
            ),
            ("GET", ["actions", "jobs", id, "logs"], _) => {
                Response { status: 302, ..Response::default() }
                    .with("location", format!("{}/storage/{id}", self.address))
            }
            _ => refuse(404, "Not Found"),
        }
    }

    fn create(&mut self, body: &Value, user: &str) -> Response {
        let number = self.items.len() + 1;
        let mut item = json!({
            "number": number, "html_url": format!("{}/bot/app/issues/{number}", self.address), "state": "open",
            "title": body["title"], "body": body["body"], "user": {"login": user}, "labels": [],
        });
        let Some(head) = body["head"].as_str() else {
            self.items.push(item);
            self.label(number - 1, body, user);
            return Response::json(201, as_issue(&self.items[number - 1]));
        };
        let invalid = |message: &str| {
            Response::json(
                422,
                json!({"message": "Validation Failed", "errors": [{"code": "custom", "message": message}]}),
            )
        };
        if self.items.iter().any(|other| other["head"]["ref"] == head && other["state"] == "open") {
            return invalid("A pull request already exists for this branch.");
        } else if self.git(&["rev-parse", "--verify", head]).is_none() {
            return invalid("The head does not exist.");
        } else if self.has_no_drafts && body["draft"] == true {
            return invalid("Draft pull requests are not supported in this repository.");
        }
        item["head"] = json!({"ref": head, "label": format!("bot:{head}"), "repo": {"id": 1}});
        item["base"] = json!({"ref": body["base"], "repo": {"id": 1}});
        item["draft"] = json!(body["draft"] == true);
        item["merged_at"] = Value::Null;
        self.items.push(item.clone());
        Response::json(201, self.as_pull(&item))
    }

    /// Even a stranger's labels stay, as those of an issue form do.
    fn label(&mut self, place: usize, body: &Value, user: &str) -> Value {
        for name in body["labels"].as_array().into_iter().flatten() {
            self.items[place]["labels"].as_array_mut().unwrap().push(json!({"name": name}));
            let event = json!({"id": self.events.len(), "event": "labeled", "actor": {"login": user}, "label": {"name": name}});
            self.events.push(((place + 1).to_string(), event));
        }
        self.items[place]["labels"].clone()
    }

    pub(super) fn as_pull(&self, item: &Value) -> Value {
        let mut pull = item.clone();
        if item["head"]["sha"].is_null()
            && let Some(tip) =
                self.git(&["rev-parse", "--verify", item["head"]["ref"].as_str().unwrap()])
        {
            pull["head"]["sha"] = tip.into();
        }
        pull
    }

    /// Squashes it, whichever way is asked for.
    fn merge(&mut self, place: usize, body: &Value) -> Response {
        let pull = self.as_pull(&self.items[place]);
        let [head, base] =
            [&pull["head"]["sha"], &pull["base"]["ref"]].map(|end| end.as_str().unwrap());
        if body["sha"].as_str().is_some_and(|wanted| wanted != head) {
            return refuse(409, "Head branch was modified.");
        }
        let is_ready = pull["state"] == "open" && pull["draft"] == false;
        let Some(tree) = self.git(&["merge-tree", "--write-tree", base, head]).filter(|_| is_ready)
        else {
            return refuse(405, "Pull Request is not mergeable");
        };
        let commit = self.git(&["commit-tree", "-p", base, "-m", "Squashed", &tree]).unwrap();
        self.git(&["update-ref", &format!("refs/heads/{base}"), &commit]).unwrap();
        let item = &mut self.items[place];
        item["state"] = json!("closed");
        item["merged_at"] = json!(now());
        item["merge_commit_sha"] = json!(commit);
        Response::json(200, json!({"merged": true, "sha": commit, "message": "Merged"}))
    }
}

fn as_issue(item: &Value) -> Value {
    let mut issue = item.clone();
    if item["head"].is_object() {
        issue.as_object_mut().unwrap().retain(|field, _| {
            !["head", "base", "merged_at", "merge_commit_sha"].contains(&&**field)
        });
        issue["pull_request"] = json!({"merged_at": item["merged_at"]});
    }
    issue
}

/// One page of a list, linked to the next as GitHub does it: by the repository's id.
fn page(request: &Request, all: Vec<Value>, field: Option<&str>) -> Response {
    page_of(request, all.iter().collect(), field, Value::clone)
}

fn page_of(
    request: &Request,
    all: Vec<&Value>,
    field: Option<&str>,
    show: impl Fn(&Value) -> Value,
) -> Response {
    let number = |name: &str, default| {
        request.parameters().get(name).map_or(default, |given| given.parse().unwrap())
    };
    let page: usize = number("page", 1);
    let size: usize = number("per_page", 30).min(100);
    let items: Vec<Value> =
        all.iter().skip((page - 1) * size).take(size).map(|it| show(it)).collect();
    let response = Response::json(
        200,
        field.map_or(json!(items), |field| json!({"total_count": all.len(), field: items})),
    );
    if page * size >= all.len() {
        return response;
    }
    let kept: Vec<&str> =
        request.query.split('&').filter(|pair| !pair.starts_with("page=")).collect();
    response.with(
        "link",
        format!(
            "<http://{}/repositories/1/items?{}&page={}>; rel=\"next\"",
            request.headers["host"],
            kept.join("&"),
            page + 1
        ),
    )
}
