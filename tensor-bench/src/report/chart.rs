//! A bar chart of ratios, on a logarithmic axis where bars grow either way from 1.

use plotters::coord::Shift;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use crate::error::Result;

const WIDTH: i32 = 880;
const MARGIN: i32 = 24;
const ROW: i32 = 23;
const BAR: i32 = 14;
/// Where the first row starts.
const TOP: i32 = 112;
/// Where the axis starts and ends.
const LEFT: i32 = 170;
const RIGHT: i32 = 620;
const FONT: &str = "Helvetica, Arial, sans-serif";

/// The chart brings its own background, since an image cannot know the colour of its page.
const PAPER: RGBColor = RGBColor(0xfb, 0xfb, 0xfc);
const INK: RGBColor = RGBColor(0x1f, 0x23, 0x28);
const FAINT_INK: RGBColor = RGBColor(0x59, 0x63, 0x6e);
const GRID: RGBColor = RGBColor(0xd8, 0xdd, 0xe3);
/// Blue and orange stay apart for colour-blind readers.
const FASTER: RGBColor = RGBColor(0x4c, 0x8f, 0xd9);
const SLOWER: RGBColor = RGBColor(0xe8, 0x83, 0x3a);

pub(super) struct Chart {
    pub(super) title: &'static str,
    pub(super) subtitle: String,
    /// The heading of the bars' notes.
    pub(super) notes: &'static str,
    pub(super) bars: Vec<Bar>,
}

pub(super) struct Bar {
    pub(super) name: String,
    pub(super) ratio: f64,
    /// A second ratio, such as a target.
    pub(super) mark: Option<f64>,
    /// The ratios that the bar is the mean of.
    pub(super) points: Vec<f64>,
    pub(super) note: String,
}

type Canvas<'a> = DrawingArea<SVGBackend<'a>, Shift>;

impl Chart {
    pub(super) fn to_svg(&self) -> Result<String> {
        if let Some(bar) = self.bars.iter().find(|bar| !bar.ratio.log2().is_finite()) {
            return Err(format!("{} has the ratio {}", bar.name, bar.ratio).into());
        }
        let mut svg = String::new();
        let size = (WIDTH as u32, (self.bottom() + MARGIN) as u32);
        self.draw(&SVGBackend::with_string(&mut svg, size).into_drawing_area())?;
        Ok(svg)
    }

    fn bottom(&self) -> i32 {
        TOP + ROW * self.bars.len() as i32
    }

    /// The powers of two between which 1, 2, every ratio, mark and point lie.
    fn octaves(&self) -> (i32, i32) {
        let values = self
            .bars
            .iter()
            .flat_map(|bar| bar.points.iter().copied().chain(bar.mark).chain([bar.ratio]));
        values.map(f64::log2).fold((0, 1), |(low, high), octave| {
            (low.min(octave.floor() as i32), high.max(octave.ceil() as i32))
        })
    }

    fn draw(&self, canvas: &Canvas<'_>) -> Result<()> {
        let (low, high) = self.octaves();
        let x = |ratio: f64| {
            let share = (ratio.log2() - f64::from(low)) / f64::from(high - low);
            LEFT + (share * f64::from(RIGHT - LEFT)).round() as i32
        };
        let text = |text: &str, at, size: i32, colour: RGBColor, side| {
            let style = (FONT, size).into_font().color(&colour).pos(Pos::new(side, VPos::Center));
            canvas.draw_text(text, &style, at)
        };
        let block =
            |corners, colour: RGBColor| canvas.draw(&Rectangle::new(corners, colour.filled()));
        let (ratios, notes, headings) = (RIGHT + 62, RIGHT + 80, TOP - 14);

        canvas.fill(&PAPER)?;
        text(self.title, (MARGIN, 32), 25, INK, HPos::Left)?;
        text(&self.subtitle, (MARGIN, 60), 16, FAINT_INK, HPos::Left)?;
        text(self.notes, (notes, headings), 16, FAINT_INK, HPos::Left)?;
        for ratio in (low..=high).map(|octave| 2f64.powi(octave)) {
            let colour = if ratio == 1.0 { FAINT_INK } else { GRID };
            block([(x(ratio), TOP - 3), (x(ratio) + 1, self.bottom() + 3)], colour)?;
            let label =
                if ratio < 1.0 { format!("1/{}×", 1.0 / ratio) } else { format!("{ratio}×") };
            text(&label, (x(ratio), headings), 16, FAINT_INK, HPos::Center)?;
        }
        for (row, bar) in (0..).zip(&self.bars) {
            let y = TOP + row * ROW + ROW / 2;
            let (start, end) = (x(bar.ratio.min(1.0)), x(bar.ratio.max(1.0)));
            let colour = if bar.ratio < 1.0 { SLOWER } else { FASTER };
            block([(start, y - BAR / 2), (end + 1, y + BAR / 2)], colour)?;
            for &point in &bar.points {
                canvas.draw(&Circle::new((x(point), y), 3, INK.mix(0.35).filled()))?;
            }
            if let Some(mark) = bar.mark {
                block([(x(mark) - 1, y - BAR / 2 - 2), (x(mark) + 2, y + BAR / 2 + 2)], INK)?;
            }
            text(&bar.name, (LEFT - 14, y), 17, INK, HPos::Right)?;
            text(&format!("{:.2}×", bar.ratio), (ratios, y), 17, INK, HPos::Right)?;
            text(&bar.note, (notes, y), 16, FAINT_INK, HPos::Left)?;
        }
        Ok(canvas.present()?)
    }
}
