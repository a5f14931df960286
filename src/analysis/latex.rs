//! A report as a LaTeX table, which needs the package booktabs.

use super::cells::{self, Cell};
use super::table::Table;
use crate::text;

/// The names of the Greek letters from U+03B1 on. pdfLaTeX has them only in mathematics.
const GREEK: &str = "alpha beta gamma delta varepsilon zeta eta theta iota kappa lambda mu nu xi \
    mathit{o} pi rho varsigma sigma tau upsilon varphi chi psi omega";

impl Table {
    /// Formats the whole table, over its notes.
    pub fn to_latex(&self) -> String {
        let mut lines = vec![
            r"% This needs \usepackage{booktabs, graphicx}. It shrinks if it is too wide.".into(),
            r"\noindent\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%".into(),
            self.tabular(true) + "}",
            r"\par\smallskip".into(),
            r"{\footnotesize\raggedright\parindent=0pt".into(),
        ];
        lines.extend(self.notes.iter().map(|note| escaped(note) + r"\par"));
        lines.push("}".into());
        lines.join("\n")
    }

    /// Formats the bare `tabular`. It has no ratio of each game, so that 57 games fit a page.
    pub fn to_tabular(&self) -> String {
        self.tabular(false)
    }

    /// Games lack their per cent of human, so that several settings fit a page. Each cell takes two
    /// columns, which line up both its number and what follows that.
    fn tabular(&self, has_every_ratio: bool) -> String {
        let columns = self.columns.len();
        let heads =
            self.columns.iter().map(|it| format!(r" & \multicolumn{{2}}{{c}}{{{}}}", escaped(it)));
        let mut lines = vec![
            format!(r"\begin{{tabular}}{{l{}}}", " r@{}l".repeat(columns)),
            r"\toprule".into(),
            format!(r"Game{} \\", String::from_iter(heads)),
            r"\midrule".into(),
        ];
        lines.extend(
            self.games.iter().map(|it| row(&it.title, it.cells.iter().map(|(score, _)| score))),
        );
        let ratios = self.ratios.iter().map(|it| {
            let games = it.games.iter().filter(|_| has_every_ratio);
            (it.title.as_str(), Vec::from_iter(games.chain(&it.summary)))
        });
        let aggregates = ("Per cent of human", Vec::from_iter(&self.aggregates));
        for (title, rows) in [aggregates].into_iter().chain(ratios).filter(|it| !it.1.is_empty()) {
            let (span, title) = (2 * columns + 1, escaped(title));
            lines.push(r"\midrule".into());
            lines.push(format!(r"\multicolumn{{{span}}}{{l}}{{\emph{{{title}}}}} \\"));
            lines.extend(rows.iter().map(|it| row(&text::capitalized(&it.title), it.cells.iter())));
        }
        lines.extend([r"\bottomrule", r"\end{tabular}"].map(String::from));
        lines.join("\n")
    }
}

fn row<'a>(title: &str, cells: impl Iterator<Item = &'a Cell> + Clone) -> String {
    let best = cells::best(cells.clone());
    let cell = |Cell { number, rest, merit }: &Cell| {
        let (number, rest) = (escaped(number), escaped(rest));
        let number = match best.is_some() && *merit == best {
            true if number.contains('$') => format!(r"\textbf{{\boldmath{number}}}"),
            true => format!(r"\textbf{{{number}}}"),
            false => number,
        };
        // LaTeX would drop a plain space at the start of a cell.
        let rest = rest.strip_prefix(' ').map_or(rest.clone(), |rest| format!("~{rest}"));
        format!(" & {number} & {rest}")
    };
    // The braces keep a `[` or a `*` from being read as a part of the line break before it.
    format!(r"{{{}}}{} \\", escaped(title), String::from_iter(cells.map(cell)))
}

/// Escapes `text`, so that it prints as itself under any engine and font encoding.
fn escaped(text: &str) -> String {
    let letters = Vec::from_iter(text.chars());
    let escaped = |(at, &letter): (usize, &char)| match letter {
        '&' | '%' | '$' | '#' | '_' | '{' | '}' => format!(r"\{letter}"),
        '\\' => r"\textbackslash{}".into(),
        '~' => r"\textasciitilde{}".into(),
        '^' => r"\textasciicircum{}".into(),
        '<' => r"\textless{}".into(),
        '>' => r"\textgreater{}".into(),
        '|' => r"\textbar{}".into(),
        '`' => r"\textasciigrave{}".into(),
        '\'' => r"\textquotesingle{}".into(),
        '"' => r"\texttt{\char34}".into(),
        '±' => r"$\pm$".into(),
        '†' => r"$\dagger$".into(),
        '-' => {
            let starts_word = at == 0 || [' ', '['].contains(&letters[at - 1]);
            match letters.get(at + 1) {
                Some('0'..='9') if starts_word => "$-$",
                Some('-') => "-{}",
                _ => "-",
            }
            .into()
        }
        'α'..='ω' => {
            format!(
                r"$\{}$",
                GREEK.split(' ').nth(letter as usize - 'α' as usize).unwrap_or_default()
            )
        }
        ' '..='~' | 'À'..='ÿ' if !"ÐðÞþ".contains(letter) => letter.into(),
        // pdfLaTeX would stop at any other letter.
        _ => format!(r"{{\ifdefined\Umathchar {letter}\else[U+{:04X}]\fi}}", letter as u32),
    };
    letters.iter().enumerate().map(escaped).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_name_stays_text() {
        assert_eq!(
            super::escaped(r"\input{a_b} 5% λ=-1 -2 --é 中"),
            r"\textbackslash{}input\{a\_b\} 5\% $\lambda$=-1 $-$2 -{}-é {\ifdefined\Umathchar 中\else[U+4E2D]\fi}"
        );
    }
}
