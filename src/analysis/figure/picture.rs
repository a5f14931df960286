//! A drawn figure, and its files. Each of them has the figure's printed size.

use std::collections::BTreeSet;

use anyhow::{Context, Result, anyhow};
use krilla::page::PageSettings;
use krilla_svg::{SurfaceExt, SvgSettings};
use resvg::{tiny_skia, usvg};

use super::appearance::{Appearance, INCH};
use super::layout::Layout;
use super::{Figure, drawing, font};

const PIXELS_AN_INCH: f64 = 300.0;
const INCHES_A_METRE: f64 = 1.0 / 0.0254;
/// A PNG of this many pixels takes 400 MB to draw.
const MOST_PIXELS: f64 = 1e8;

pub struct Picture {
    pub svg: String,
    /// The width and the height, in points.
    size: [f64; 2],
    /// The letters that the font lacks, which only an SVG's viewer can supply.
    pub missing_letters: BTreeSet<char>,
}

impl Figure {
    pub fn draw(&self, appearance: &Appearance) -> Result<Picture> {
        let layout = Layout::of(self, appearance)?;
        let letters = layout.texts.iter().flat_map(|text| text.words.chars());
        let missing_letters = letters.filter(|&letter| font::lacks(letter)).collect();
        Ok(Picture { svg: drawing::svg(self, &layout), size: layout.size, missing_letters })
    }
}

impl Picture {
    pub fn size_in_words(&self) -> String {
        let [width, height] = self.size.map(|side| (100.0 * side / INCH).round() / 100.0);
        format!("{width}in by {height}in")
    }

    pub fn to_png(&self) -> Result<Vec<u8>> {
        let [width, height] = self.size.map(|side| (side / INCH * PIXELS_AN_INCH).round());
        let pixels = (width * height <= MOST_PIXELS)
            .then(|| tiny_skia::Pixmap::new(width as u32, height as u32));
        let mut pixels = pixels.flatten().with_context(|| {
            format!("{} is too large for a PNG; write a PDF or an SVG", self.size_in_words())
        })?;
        pixels.fill(tiny_skia::Color::WHITE);
        let tree = self.tree()?;
        let zoom = width as f32 / tree.size().width();
        resvg::render(&tree, tiny_skia::Transform::from_scale(zoom, zoom), &mut pixels.as_mut());

        let mut file = Vec::new();
        let mut encoder = png::Encoder::new(&mut file, pixels.width(), pixels.height());
        encoder.set_color(png::ColorType::Rgb);
        let density = (PIXELS_AN_INCH * INCHES_A_METRE).round() as u32;
        let unit = png::Unit::Meter;
        encoder.set_pixel_dims(Some(png::PixelDimensions { xppu: density, yppu: density, unit }));
        let opaque = pixels.pixels().iter().flat_map(|it| [it.red(), it.green(), it.blue()]);
        let mut writer = encoder.write_header()?;
        writer.write_image_data(&Vec::from_iter(opaque))?;
        writer.finish()?;
        Ok(file)
    }

    /// Makes a PDF with one page of the figure's size, and with the font embedded.
    pub fn to_pdf(&self) -> Result<Vec<u8>> {
        // pdfLaTeX warns of any version later than the 1.5 that it writes.
        let version = krilla::configure::PdfVersion::Pdf15;
        let configuration =
            krilla::configure::ConfigurationBuilder::new().with_version(version).finish();
        let configuration = configuration.expect("a version without a validator");
        let settings = krilla::SerializeSettings { configuration, ..Default::default() };
        let (tree, mut document) = (self.tree()?, krilla::Document::new_with(settings));
        let size = krilla::geom::Size::from_wh(self.size[0] as f32, self.size[1] as f32);
        let size = size.expect("a figure has panels");
        let mut page = document.start_page_with(PageSettings::new(size));
        let mut surface = page.surface();
        surface.draw_svg(&tree, size, SvgSettings::default());
        surface.finish();
        page.finish();
        document.finish().map_err(|error| anyhow!("cannot make a PDF ({error:?}); write an SVG"))
    }

    fn tree(&self) -> Result<usvg::Tree> {
        let mut options = usvg::Options::default();
        options.fontdb_mut().load_font_data(font::file().into());
        Ok(usvg::Tree::from_str(&self.svg, &options)?)
    }
}
