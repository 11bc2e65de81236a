//! Proposes groups of short texts by their words. The work for one text does not grow with their number.
//!
//! A group's texts share a word, and each is like the others on average, so no chain of near misses
//! leads it off its subject. Among a text's neighbours the largest such group forms first.

use std::collections::{BTreeMap, HashMap};

use crate::memory::stems;

/// The usual threshold for [`Texts::around`].
pub(crate) const SIMILARITY: f32 = 0.35;
pub(super) const MAX_GROUP: usize = 200;
/// So many of a text's neighbours, and half as many of theirs, are compared with each other.
const NEIGHBOURS: usize = 24;
/// They are sought by so many of its words, the rarest.
const WORDS: usize = 6;
/// The stems of words that ask, and do not say for what.
const ASKING: &[&str] = &[
    "abil", "abl", "add", "allow", "featur", "get", "let", "like", "make", "need", "new", "option",
    "possibl", "request", "support", "use", "want", "way",
];
/// For a word that no other text has, which can bring none together.
const UNSHARED: f32 = 0.6;
/// Here the words that many texts share are what is sought, so they lose little.
const LEAST_RARITY: f32 = 0.6;
/// A word would weigh nothing if so many pairs of texts had it.
const COMMON: f32 = 500.0;
/// So many texts with a word of their own are a subject of their own.
const OWN_SUBJECT: usize = 3;
const ROUNDING: f32 = 1e-4;

type Word = usize;
/// In the order of its words.
type Vector = Vec<(Word, f32)>;

/// Texts, known by their places.
#[derive(Default)]
pub(super) struct Texts {
    words: HashMap<String, Word>,
    /// For each word, the texts that have it.
    having: Vec<Vec<usize>>,
    weights: Vec<f32>,
    /// For each text, its words in order.
    texts: Vec<Vec<Word>>,
    /// For each text, whether it may join a group.
    pub(super) is_open: Vec<bool>,
}

impl Texts {
    pub(super) fn push(&mut self, text: &str) -> usize {
        let place = self.texts.len();
        let mut words = Vec::new();
        for stem in stems(text).into_iter().filter(|stem| !ASKING.contains(&stem.as_str())) {
            let unknown = self.words.len();
            words.push(*self.words.entry(stem).or_insert(unknown));
        }
        words.sort_unstable();
        words.dedup();
        self.having.resize_with(self.words.len(), Vec::new);
        self.weights.resize(self.words.len(), UNSHARED);
        for &word in &words {
            self.having[word].push(place);
            if let having @ 2.. = self.having[word].len() {
                self.weights[word] = (1.0 - (having as f32 / 2.0).log(COMMON)).max(LEAST_RARITY);
            }
        }
        self.texts.push(words);
        self.is_open.push(true);
        place
    }

    fn has(&self, text: usize, word: Word) -> bool {
        self.texts[text].binary_search(&word).is_ok()
    }

    /// The mean of these texts' unit vectors.
    fn centre(&self, texts: &[usize]) -> Vector {
        let mut centre = BTreeMap::<Word, f32>::new();
        for words in texts.iter().map(|text| &self.texts[*text]) {
            let length = words.iter().map(|word| self.weights[*word].powi(2)).sum::<f32>().sqrt();
            for &word in words {
                *centre.entry(word).or_default() +=
                    self.weights[word] / length / texts.len() as f32;
            }
        }
        centre.into_iter().collect()
    }

    /// A text's mean cosine with those that make up `centre`.
    fn likeness(&self, text: usize, mut centre: &[(Word, f32)]) -> f32 {
        let mut dot = 0.0;
        let mut square = 0.0;
        for &word in &self.texts[text] {
            let weight = self.weights[word];
            square += weight * weight;
            while let [(other, share), rest @ ..] = centre
                && *other <= word
            {
                dot += if *other == word { weight * share } else { 0.0 };
                centre = rest;
            }
        }
        dot / square.sqrt().max(ROUNDING)
    }

    /// Open texts that have one of a centre's `words` heaviest words, the most alike first.
    fn near(&self, texts: &[usize], words: usize) -> Vec<(f32, usize)> {
        let centre = self.centre(texts);
        let mut shared =
            Vec::from_iter(centre.iter().filter(|(word, _)| self.having[*word].len() > 1));
        shared.sort_by(|one, other| other.1.total_cmp(&one.1));
        let newest = |(word, _): &(Word, f32)| {
            self.having[*word].iter().rev().filter(|text| self.is_open[**text]).take(MAX_GROUP)
        };
        let mut others: Vec<usize> =
            shared.into_iter().take(words).flat_map(newest).copied().collect();
        others.sort();
        others.dedup();
        others.retain(|text| !texts.contains(text));
        let mut near =
            Vec::from_iter(others.into_iter().map(|text| (self.likeness(text, &centre), text)));
        near.sort_by(|one, other| other.0.total_cmp(&one.0));
        near
    }

    /// The few texts that are most like `seed`, whether or not they are in its group.
    pub(super) fn neighbours(&self, seed: usize) -> Vec<usize> {
        let near = self.near(&[seed], WORDS);
        near.into_iter().take(NEIGHBOURS).map(|(_, text)| text).collect()
    }

    /// The group of `seed`: itself, and then the others, the most alike first. Also gives the texts
    /// that had a say in it.
    pub(super) fn around(&self, seed: usize, threshold: f32) -> (Vec<usize>, Vec<usize>) {
        let near = self.near(&[seed], WORDS);
        let mut local = vec![seed];
        local.extend(near.iter().take(NEIGHBOURS).map(|(_, text)| text));
        // A neighbour may belong to a larger group that has no word of the seed's.
        let further = self.near(&local, WORDS / 2);
        local.extend(further.iter().take(NEIGHBOURS / 2).map(|(_, text)| text));
        let Some((word, mut group)) = self.first_group(&local, threshold - ROUNDING) else {
            return (vec![seed], local);
        };
        self.leave_out_rivals(&mut group);

        // A group may be larger than the neighbourhood. Who joins it so must be as close as its members.
        let centre = self.centre(&group);
        let least = group.iter().map(|text| self.likeness(*text, &centre)).fold(1.0, f32::min);
        let least = threshold.max(0.8 * least) - ROUNDING;
        let belongs = |text: &usize| match local.contains(text) {
            true => group.contains(text),
            false => self.has(*text, word) && self.likeness(*text, &centre) >= least,
        };
        let others = near.into_iter().map(|(_, text)| text).filter(belongs);
        let whole = [seed].into_iter().chain(others).take(MAX_GROUP).collect();
        (whole, local)
    }

    /// Forms groups among `local`, the largest first, until one has its first text. Gives that one, and its word.
    fn first_group(&self, local: &[usize], threshold: f32) -> Option<(Word, Vec<usize>)> {
        let row = |one: &usize| {
            let centre = self.centre(&[*one]);
            Vec::from_iter(local.iter().map(|other| self.likeness(*other, &centre)))
        };
        let cosines: Vec<Vec<f32>> = local.iter().map(row).collect();
        let mut having = BTreeMap::<Word, Vec<usize>>::new();
        for (place, text) in local.iter().enumerate() {
            self.texts[*text].iter().for_each(|word| having.entry(*word).or_default().push(place));
        }
        let mut candidates = Vec::from_iter(having.into_iter().filter_map(|(word, places)| {
            Some((word, core(&cosines, &places, threshold)?, places))
        }));
        loop {
            // Of two as large, that of the word which more texts have; and then the closer.
            let (word, (group, _), _) =
                candidates.iter().max_by_key(|(_, (group, least), places)| {
                    (group.len(), places.len(), (least / ROUNDING) as u32)
                })?;
            if group[0] == 0 {
                return Some((*word, group.iter().map(|place| local[*place]).collect()));
            }
            let formed = group.clone();
            candidates.retain_mut(|(_, group, places)| {
                let before = places.len();
                places.retain(|place| !formed.contains(place));
                places.len() == before
                    || core(&cosines, places, threshold).map(|smaller| *group = smaller).is_some()
            });
        }
    }

    /// Among `export to CSV` and `export to PDF`, each asked for often, keeps the first text's side.
    fn leave_out_rivals(&self, group: &mut Vec<usize>) {
        let mut having = BTreeMap::<Word, Vec<usize>>::new();
        for text in &*group {
            self.texts[*text].iter().for_each(|word| having.entry(*word).or_default().push(*text));
        }
        let subjects = having.values().filter(|texts| texts.len() >= OWN_SUBJECT);
        let (own, others): (Vec<_>, Vec<_>) = subjects.partition(|texts| texts[0] == group[0]);
        for rival in others {
            if own.iter().any(|own| own.iter().all(|text| !rival.contains(text))) {
                group.retain(|text| !rival.contains(text));
            }
        }
    }
}

/// Drops the least alike of `places` until each is like the rest. Gives them, and the least likeness.
fn core(cosines: &[Vec<f32>], places: &[usize], threshold: f32) -> Option<(Vec<usize>, f32)> {
    let mut places = places.to_vec();
    let sum = |one: &usize| {
        places.iter().filter(|it| *it != one).map(|other| cosines[*one][*other]).sum()
    };
    let mut sums: Vec<f32> = places.iter().map(sum).collect();
    while places.len() > 1 {
        let (worst, sum) = sums.iter().enumerate().min_by(|one, other| one.1.total_cmp(other.1))?;
        let least = sum / (places.len() - 1) as f32;
        if least >= threshold {
            return Some((places, least));
        }
        let gone = places.remove(worst);
        sums.remove(worst);
        sums.iter_mut().zip(&places).for_each(|(sum, place)| *sum -= cosines[gone][*place]);
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    fn group_of(seed: usize, pool: &[impl AsRef<str>], threshold: f32) -> Vec<usize> {
        let mut texts = Texts::default();
        for text in pool {
            texts.push(text.as_ref());
        }
        let mut group = texts.around(seed, threshold).0;
        group.sort_unstable();
        group
    }

    #[test]
    fn a_group_is_the_same_from_each_member_and_a_near_miss_cannot_take_from_it() {
        let pool = [
            "Invoices by email",
            "Please send invoices by email",
            "Resend an invoice",
            "Monthly invoice",
            "Change my email",
            "Please add webhooks",
            "Please add tags",
            "???",
        ];
        for seed in 0..pool.len() {
            let expected = if seed < 4 { vec![0, 1, 2, 3] } else { vec![seed] };
            assert_eq!(group_of(seed, &pool, SIMILARITY), expected, "{}", pool[seed]);
        }
    }

    #[test]
    fn two_wishes_with_one_verb_are_two_groups() {
        let pool = [
            "Export to CSV",
            "CSV export",
            "export as csv?",
            "Export to PDF",
            "PDF export",
            "export a PDF",
        ];
        assert_eq!(group_of(0, &pool, SIMILARITY), [0, 1, 2]);
        assert_eq!(group_of(4, &pool, SIMILARITY), [3, 4, 5]);
    }

    #[test]
    fn a_request_that_the_whole_pool_makes_is_one_group_up_to_the_limit() {
        let pool = Vec::from_iter((0..300).map(|number| format!("Dark theme for page{number}")));
        assert_eq!(group_of(0, &pool[..100], SIMILARITY).len(), 100);
        assert_eq!(group_of(0, &pool, SIMILARITY).len(), MAX_GROUP);
    }

    #[test]
    fn a_threshold_of_one_groups_only_the_same_words() {
        assert_eq!(group_of(0, &["dark mode", "A dark mode?", "dark mode on mobile"], 1.0), [0, 1]);
    }
}
