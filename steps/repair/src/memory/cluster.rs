//! Groups short texts that ask for one thing in different words.
//!
//! A group's subject is the words that most of its texts have. Close texts form groups, groups take
//! in what names their subject, and then each drops what does not. The order of the texts is of no
//! account.

use std::collections::BTreeMap;

use super::words::{Term, Terms, are_at_odds, rarity, request_words};

/// The usual threshold for [`around`].
pub(crate) const SIMILARITY: f32 = 0.35;
/// Powers of the threshold: the mean cosine at which any two groups merge, and that at which one
/// joins another whose subject it names. They are 0.46 and 0.21 for the usual threshold.
const CLOSE: f32 = 0.75;
const ON_SUBJECT: f32 = 1.5;
/// The share of a subject's weight that it takes to join.
const TO_JOIN: f32 = 0.6;
/// The share of a subject's mentions that it takes to stay: one word of two is too little.
const TO_STAY: f32 = 0.55;
/// Far above a lesson's, because here the words that many texts share are what is sought.
const UNSEEN_TEXTS: usize = 300;
const LEAST_RARITY: f32 = 0.8;
/// Only the texts that are nearest to the seed are compared with each other.
const NEIGHBOURS: usize = 200;
const ROUNDING: f32 = 1e-4;

struct Text {
    position: usize,
    words: Terms,
    length: f32,
}

fn weigh(texts: &[&str]) -> Vec<Text> {
    let all: Vec<Terms> = texts.iter().map(|text| request_words(text)).collect();
    let mut having: BTreeMap<Term, usize> = BTreeMap::new();
    all.iter().flat_map(Terms::keys).for_each(|word| *having.entry(word.clone()).or_default() += 1);
    let text = |(position, mut words): (usize, Terms)| {
        for (word, weight) in &mut words {
            *weight *= rarity(having[word], texts.len(), UNSEEN_TEXTS).max(LEAST_RARITY);
        }
        Text { position, length: dot(&words, &words).sqrt().max(ROUNDING), words }
    };
    all.into_iter().enumerate().map(text).collect()
}

fn dot(one: &Terms, other: &Terms) -> f32 {
    one.iter().filter_map(|(word, weight)| Some(weight * other.get(word)?)).sum()
}

/// Negative for texts at odds, so that a third which is like both does not bring them together.
fn cosine(one: &Text, other: &Text) -> f32 {
    let cosine = dot(&one.words, &other.words) / (one.length * other.length);
    if cosine > 0.0 && are_at_odds(&one.words, &other.words) { -cosine } else { cosine }
}

/// The seed, the texts that are like it, and those that are like them, in the order of their words.
fn neighbours(texts: &[&str], seed: usize) -> Vec<Text> {
    let all = weigh(texts);
    let direct: Vec<f32> = all.iter().map(|text| cosine(&all[seed], text).abs()).collect();
    let mut related = Terms::new();
    for (text, cosine) in all.iter().zip(&direct).filter(|(_, cosine)| **cosine > 0.0) {
        for word in text.words.keys() {
            let weight = related.entry(word.clone()).or_default();
            *weight = weight.max(*cosine);
        }
    }
    let nearness = |text: &Text| match text.position {
        position if position == seed => f32::INFINITY,
        position => direct[position] + dot(&text.words, &related) / text.length / 10.0,
    };
    let mut near: Vec<(f32, Text)> = all.into_iter().map(|text| (nearness(&text), text)).collect();
    near.sort_by_key(|(_, text)| texts[text.position]);
    near.sort_by(|one, other| other.0.total_cmp(&one.0));
    let mut near: Vec<Text> = near.into_iter().take(NEIGHBOURS).map(|(_, text)| text).collect();
    near.sort_by_key(|text| texts[text.position]);
    near
}

struct Group<'a> {
    texts: Vec<&'a Text>,
    /// For each word, how many of the texts have it, and its weight over all of them.
    words: BTreeMap<&'a Term, (usize, f32)>,
}

impl<'a> Group<'a> {
    fn of(text: &'a Text) -> Self {
        let words = text.words.iter().map(|(word, weight)| (word, (1, *weight))).collect();
        Self { texts: vec![text], words }
    }

    fn take(&mut self, other: Self) {
        self.texts.extend(other.texts);
        for (word, (count, weight)) in other.words {
            let sum = self.words.entry(word).or_default();
            *sum = (sum.0 + count, sum.1 + weight);
        }
    }

    /// The words that over half of the texts have, and at least `least` of them.
    fn subject(&self, least: usize) -> impl Iterator<Item = (&'a Term, usize, f32)> {
        let least = least.max(self.texts.len() / 2 + 1);
        let words = self.words.iter().map(|(word, (count, weight))| (*word, *count, *weight));
        words.filter(move |(_, count, _)| *count >= least)
    }

    /// Whether a group that is no larger names this one's subject.
    fn draws(&self, other: &Self) -> bool {
        let mut named = 0.0;
        let mut whole = 0.0;
        for (word, _, weight) in self.subject(2) {
            let having = other.words.get(word).map_or(0, |(count, _)| *count);
            named += weight * having as f32 / other.texts.len() as f32;
            whole += weight;
        }
        other.texts.len() <= self.texts.len() && whole > 0.0 && named >= TO_JOIN * whole
    }

    /// Whether each has a word in its subject that no text of the other has.
    fn differs_from(&self, other: &Self) -> bool {
        let has_own = |one: &Self, other: &Self| {
            one.subject(2).any(|(word, ..)| !other.words.contains_key(word))
        };
        self.texts.len().min(other.texts.len()) >= 3 && has_own(self, other) && has_own(other, self)
    }

    fn keeps(&self, text: &Text) -> bool {
        let mut named = 0;
        let mut whole = 0;
        for (word, count, _) in self.subject(3) {
            named += if text.words.contains_key(word) { count } else { 0 };
            whole += count;
        }
        named as f32 >= TO_STAY * whole as f32
    }
}

/// Average linkage, closest first, so that no chain of near misses leads a group off its subject.
fn link(texts: &[Text], threshold: f32) -> Vec<Group<'_>> {
    let [close, on_subject] = [CLOSE, ON_SUBJECT].map(|power| threshold.powf(power) - ROUNDING);
    let mut groups: Vec<Group> = texts.iter().map(Group::of).collect();
    let row = |one| texts.iter().map(|other| cosine(one, other)).collect();
    // For each two groups, the sum of the cosines between their members.
    let mut sums: Vec<Vec<f32>> = texts.iter().map(row).collect();
    loop {
        let mut closest = (on_subject.max(0.0), None);
        for (b, other) in groups.iter().enumerate() {
            for (a, one) in groups[..b].iter().enumerate() {
                let mean = sums[a][b] / (one.texts.len() * other.texts.len()) as f32;
                if mean > closest.0
                    && (mean >= close || one.draws(other) || other.draws(one))
                    && !one.differs_from(other)
                {
                    closest = (mean, Some((a, b)));
                }
            }
        }
        let Some((kept, gone)) = closest.1 else { return groups };
        let group = groups.remove(gone);
        let row = sums.remove(gone);
        groups[kept].take(group);
        sums[kept].iter_mut().zip(row).for_each(|(sum, more)| *sum += more);
        for row in &mut sums {
            let more = row.remove(gone);
            row[kept] += more;
        }
    }
}

/// The positions of the texts in the group of `texts[seed]`, in order.
pub(crate) fn around(texts: &[&str], seed: usize, threshold: f32) -> Vec<usize> {
    let near = neighbours(texts, seed);
    let members = |group: &Group| -> Vec<usize> {
        group.texts.iter().filter(|text| group.keeps(text)).map(|text| text.position).collect()
    };
    let own = link(&near, threshold).iter().map(members).find(|group| group.contains(&seed));
    let mut group = own.unwrap_or_else(|| vec![seed]);
    group.sort_unstable();
    group
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each request's five wordings, and its near misses.
    fn requests() -> Vec<(Vec<&'static str>, Vec<&'static str>)> {
        let request = |paragraph: &'static str| {
            let (misses, wordings): (Vec<_>, _) =
                paragraph.lines().partition(|line| line.starts_with('!'));
            (wordings, misses.iter().map(|line| &line[2..]).collect())
        };
        include_str!("requests.txt").split("\n\n").skip(1).map(request).collect()
    }

    fn group_of<'a>(text: &str, pool: &[&'a str]) -> Vec<&'a str> {
        let seed = pool.iter().position(|other| *other == text).unwrap();
        sorted(around(pool, seed, SIMILARITY).into_iter().map(|member| pool[member]).collect())
    }

    fn sorted(mut texts: Vec<&str>) -> Vec<&str> {
        texts.sort_unstable();
        texts
    }

    /// Texts on other subjects, with the verbs that requests have.
    fn others(count: usize) -> Vec<String> {
        let verbs = ["Export the", "How do I reset a", "Delete my", "Please add", "Change the"];
        let word = |number: usize| -> String {
            [1, 20, 400].map(|unit| char::from(b'a' + (number / unit % 20) as u8)).iter().collect()
        };
        (0..count).map(|n| format!("{} zu{}k zo{}k", verbs[n % 5], word(n), word(n / 2))).collect()
    }

    #[test]
    fn the_examples_group_alike_from_any_text_in_any_order_and_among_hundreds() {
        let requests = [
            "Please add a dark mode",
            "Night theme would be easier on the eyes",
            "Can we get a dark colour scheme for the dashboard?",
            "The white background is too bright, I want a dark theme",
            "dark mode on mobile, please",
        ];
        let questions = [
            "How do I reset my password?",
            "I forgot my password and cannot log in",
            "Where is the password recovery page?",
            "password reset email: how do I get one",
            "Is there a way to recover a lost password for my account?",
        ];
        let groups: [&[&str]; 10] = [
            &requests,
            &["Export invoices as CSV", "Download my invoices as a spreadsheet"],
            &["Single sign-on with SAML"],
            &["Please add an offline mode"],
            &["Webhooks for new orders"],
            &questions,
            &["Can I change the email on my account?"],
            &["How do I reset the trial period?"],
            &["The dashboard is slow on Mondays"],
            &["???"],
        ];
        let others = others(480);
        for (groups, more) in [(&groups[..5], 0), (&groups[..], 0), (&groups[..], 480)] {
            let mut pool = groups.concat();
            pool.extend(others[..more].iter().map(String::as_str));
            for group in groups {
                for text in group.iter().take(if more == 0 { 5 } else { 1 }) {
                    pool.reverse();
                    pool.rotate_left(3);
                    assert_eq!(group_of(text, &pool), sorted(group.to_vec()), "from {text:?}");
                }
            }
        }
    }

    #[test]
    fn a_request_that_most_of_the_pool_makes_is_still_one_group() {
        let texts = others(100);
        let texts: Vec<String> = texts
            .iter()
            .map(|text| format!("Dark theme for {}", &text[text.len() - 13..]))
            .collect();
        let pool: Vec<&str> = texts.iter().map(String::as_str).collect();
        assert_eq!(around(&pool, 0, SIMILARITY).len(), 100);
    }

    #[test]
    fn a_threshold_of_one_groups_only_the_same_words() {
        assert_eq!(around(&["dark mode", "A night theme?", "dark mode on mobile"], 0, 1.0), [0, 1]);
    }

    #[test]
    fn wordings_of_a_request_come_together_and_near_misses_stay_out() {
        let requests = requests();
        let all: Vec<&str> =
            requests.iter().flat_map(|(own, misses)| own.iter().chain(misses)).copied().collect();
        let mut results = Vec::new();
        for among_all in [false, true] {
            let [mut exact, mut found, mut strays] = [0; 3];
            for (wordings, misses) in &requests {
                let pool = if among_all { all.clone() } else { [&wordings[..], misses].concat() };
                let group = group_of(wordings[0], &pool);
                let right = group.iter().filter(|text| wordings.contains(text)).count();
                if (right, group.len()) == (5, 5) {
                    exact += 1;
                } else {
                    eprintln!("{group:?}");
                }
                found += right;
                strays += group.len() - right;
            }
            results.push((exact, found, strays));
        }
        // The figures in docs/memory.md.
        assert!(matches!(results[..], [(29.., 163.., ..=1), (27.., 161.., ..=3)]), "{results:?}");
    }
}
