//! Groups short texts that ask for one thing in different words.

use std::collections::BTreeMap;

use super::words::{Term, Terms, rarity, terms};

/// The usual threshold for [`around`].
pub(crate) const SIMILARITY: f32 = 0.35;
/// Far above a lesson's, because here the words that many texts share are what is sought.
const UNSEEN_TEXTS: usize = 100;
/// Only the texts that are nearest to the seed are compared with each other.
const NEIGHBOURS: usize = 200;

/// Each text as a vector of length one.
fn vectors(texts: &[&str]) -> Vec<Terms> {
    let mut vectors: Vec<Terms> = texts.iter().map(|text| terms(text)).collect();
    let mut having: BTreeMap<Term, usize> = BTreeMap::new();
    for vector in &mut vectors {
        vector.retain(|term, _| term.word().is_some());
        vector.keys().for_each(|term| *having.entry(term.clone()).or_default() += 1);
    }
    for vector in &mut vectors {
        for (term, weight) in vector.iter_mut() {
            *weight *= rarity(having[term], texts.len(), UNSEEN_TEXTS);
        }
        let length = vector.values().map(|weight| weight * weight).sum::<f32>().sqrt();
        vector.values_mut().for_each(|weight| *weight /= length);
    }
    vectors
}

fn cosine(one: &Terms, other: &Terms) -> f32 {
    one.iter().filter_map(|(term, weight)| Some(weight * other.get(term)?)).sum()
}

/// The positions of the texts in the group of `texts[seed]`, in order.
///
/// This is average linkage: the two closest groups merge while their mean cosine is at least
/// `threshold`. So no chain of near misses leads a group away from its subject.
pub(crate) fn around(texts: &[&str], seed: usize, threshold: f32) -> Vec<usize> {
    let vectors = vectors(texts);
    let mut near: Vec<(usize, f32)> =
        vectors.iter().map(|vector| cosine(&vectors[seed], vector)).enumerate().collect();
    near.sort_by(|one, other| {
        (other.0 == seed).cmp(&(one.0 == seed)).then(other.1.total_cmp(&one.1))
    });
    near.truncate(NEIGHBOURS);

    let mut groups: Vec<Vec<usize>> = near.iter().map(|(text, _)| vec![*text]).collect();
    let row = |one: usize| {
        near.iter().map(|(other, _)| cosine(&vectors[one], &vectors[*other])).collect()
    };
    // For each two groups, the sum of the cosines between their members.
    let mut sums: Vec<Vec<f32>> = near.iter().map(|(text, _)| row(*text)).collect();
    loop {
        let mean = |(a, b): (usize, usize)| sums[a][b] / (groups[a].len() * groups[b].len()) as f32;
        let pairs = (0..groups.len()).flat_map(|b| (0..b).map(move |a| (a, b)));
        let closest = pairs.map(|pair| (pair, mean(pair))).max_by(|x, y| x.1.total_cmp(&y.1));
        let Some(((kept, gone), _)) = closest.filter(|(_, mean)| *mean >= threshold) else {
            // The seed's group came first, and a merge keeps the earlier place.
            let mut group = groups.swap_remove(0);
            group.sort_unstable();
            return group;
        };
        let (members, row) = (groups.remove(gone), sums.remove(gone));
        groups[kept].extend(members);
        sums[kept].iter_mut().zip(row).for_each(|(sum, more)| *sum += more);
        for row in &mut sums {
            let more = row.remove(gone);
            row[kept] += more;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TEXTS: [&str; 17] = [
        "How do I reset my password?",
        "I forgot my password and cannot log in",
        "Where is the password recovery page?",
        "password reset email: how do I get one",
        "Is there a way to recover a lost password for my account?",
        "Please add a dark mode",
        "Night theme would be easier on the eyes",
        "Can we get a dark colour scheme for the dashboard?",
        "The white background is too bright, I want a dark theme",
        "dark mode on mobile, please",
        "How do I export my invoices?",
        "Can I change the email on my account?",
        "The dashboard is slow on Mondays",
        "Is there an API for webhooks?",
        "How do I reset the trial period?",
        "Please add an offline mode",
        "???",
    ];

    #[test]
    fn five_paraphrases_are_found_among_unrelated_texts_from_any_one_of_them() {
        for seed in 0..TEXTS.len() {
            let group = around(&TEXTS, seed, SIMILARITY);
            let expected = if seed < 10 { seed / 5 * 5..seed / 5 * 5 + 5 } else { seed..seed + 1 };
            assert_eq!(group, Vec::from_iter(expected), "from {:?}", TEXTS[seed]);
        }
    }
}
