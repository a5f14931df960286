//! A report as a LaTeX table, which needs the packages booktabs and graphicx.

use std::iter::once;

use super::table::Table;

/// The names of the Greek letters from U+03B1 on. pdfLaTeX has them only in mathematics.
const GREEK: &str = "alpha beta gamma delta varepsilon zeta eta theta iota kappa lambda mu nu xi \
    mathit{o} pi rho varsigma sigma tau upsilon varphi chi psi omega";

impl Table {
    /// Formats the table for LaTeX. Games lack their per cent of human, so that several settings
    /// fit a page.
    pub fn to_latex(&self) -> String {
        // The braces keep a `[` or a `*` from being read as a part of the line break before it.
        let row = |title: &str, cells: Vec<&String>| {
            let cells = once(title).chain(cells.into_iter().map(String::as_str));
            Vec::from_iter(cells.map(|cell| format!("{{{}}}", escaped(cell)))).join(" & ") + r" \\"
        };
        let columns = self.columns.len();
        let mut lines = vec![
            r"% This needs \usepackage{booktabs, graphicx}. It shrinks if it is too wide.".into(),
            r"\noindent\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%".into(),
            format!(r"\begin{{tabular}}{{l{}}}", "r".repeat(columns)),
            r"\toprule".into(),
            row("game", self.columns.iter().collect()),
            r"\midrule".into(),
        ];
        for game in &self.games {
            lines.push(row(&game.title, game.cells.iter().map(|[score, _]| score).collect()));
        }
        let ratios = self.ratios.iter().map(|it| (it.title.as_str(), &it.rows));
        let parts = once(("Per cent of human", &self.aggregates)).chain(ratios);
        for (title, rows) in parts.filter(|(_, rows)| !rows.is_empty()) {
            let (span, title) = (columns + 1, escaped(title));
            lines.push(r"\midrule".into());
            lines.push(format!(r"\multicolumn{{{span}}}{{l}}{{\emph{{{title}}}}} \\"));
            lines.extend(rows.iter().map(|it| row(&it.title, it.cells.iter().collect())));
        }
        lines.extend([r"\bottomrule", r"\end{tabular}}", r"\par\smallskip"].map(String::from));
        lines.push(r"{\footnotesize\raggedright\parindent=0pt".into());
        lines.extend(self.notes.iter().map(|note| escaped(note) + r"\par"));
        lines.push("}".into());
        lines.join("\n")
    }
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
        '†' => r"\dag{}".into(),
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
