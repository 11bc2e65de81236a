//! The textbook's BM25, over words or their stems.

use std::collections::HashMap;

use rust_stemmers::{Algorithm, Stemmer};

pub(crate) struct Bm25 {
    stemmer: Option<Stemmer>,
    postings: HashMap<String, HashMap<usize, f64>>,
    lengths: Vec<f64>,
}

impl Bm25 {
    pub(crate) fn of(texts: &[String], stems: bool) -> Self {
        let stemmer = stems.then(|| Stemmer::create(Algorithm::English));
        let mut index = Self { stemmer, postings: HashMap::new(), lengths: Vec::new() };
        for (number, text) in texts.iter().enumerate() {
            let words = index.words(text);
            index.lengths.push(words.len() as f64);
            for word in words {
                *index.postings.entry(word).or_default().entry(number).or_default() += 1.0;
            }
        }
        index
    }

    fn words(&self, text: &str) -> Vec<String> {
        let stem =
            |word: &str| self.stemmer.as_ref().map_or(word.into(), |it| it.stem(word).into());
        let text = text.to_lowercase();
        text.split(|c: char| !c.is_ascii_alphanumeric())
            .filter(|it| !it.is_empty())
            .map(stem)
            .collect()
    }

    /// The texts' numbers, the best first.
    pub(crate) fn rank(&self, query: &str) -> Vec<usize> {
        let all = self.lengths.len() as f64;
        let usual = self.lengths.iter().sum::<f64>() / all;
        let mut scores = vec![0.0; self.lengths.len()];
        for list in self.words(query).iter().filter_map(|word| self.postings.get(word)) {
            let idf = ((all + 1.0) / (list.len() as f64 + 0.5)).ln();
            for (number, frequency) in list {
                let saturation = 1.2 * (0.25 + 0.75 * self.lengths[*number] / usual);
                scores[*number] += idf * frequency * 2.2 / (frequency + saturation);
            }
        }
        let mut numbers: Vec<usize> = (0..scores.len()).collect();
        numbers.sort_by(|one, other| f64::total_cmp(&scores[*other], &scores[*one]));
        numbers
    }
}
