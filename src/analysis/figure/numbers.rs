//! A figure's numbers as CSV, with one point a row.

use anyhow::Result;

use super::{Figure, Shape};
use crate::analysis::spreadsheet::as_text;
use crate::analysis::stalls::Counting;
use crate::text;

impl Figure {
    pub fn to_csv(&self) -> Result<Vec<u8>> {
        let mut table = csv::Writer::from_writer(Vec::new());
        let names = ["panel", "setting", "source", "counting", "seed"].into_iter();
        table.write_record(names.chain(self.x_column).chain(["value", "low", "high", "band"]))?;
        let cell =
            |number: Option<f64>| number.map(|it| (it + 0.0).to_string()).unwrap_or_default();
        for (panel, mark) in
            self.panels.iter().flat_map(|it| it.marks.iter().map(move |mark| (it, mark)))
        {
            let (seed, rows) = match mark.shape {
                Shape::Line { ref points, seed } => {
                    (seed, points.iter().map(|it| (Some(it.x), it.value, it.band)).collect())
                }
                Shape::Level { value, x } => (None, vec![(x, value, None)]),
                Shape::Row { value, band, .. } => (None, vec![(None, value, band)]),
            };
            let first_cells = [
                as_text(&panel.name),
                as_text(&mark.name),
                if mark.is_published { "published" } else { "runs" }.into(),
                if mark.counting == Counting::Strictly { "strict" } else { "usual" }.into(),
                seed.map(|it| it.to_string()).unwrap_or_default(),
            ];
            for (x, value, band) in rows {
                let (low, high) = band.map(<(f64, f64)>::from).unzip();
                let numbers = self.x_column.map(|_| x).into_iter().chain([Some(value), low, high]);
                let band = band.map(|_| text::value_name(mark.band)).unwrap_or_default();
                table.write_record(
                    first_cells.iter().cloned().chain(numbers.map(cell)).chain([band]),
                )?;
            }
        }
        Ok(table.into_inner()?)
    }
}
