//! Colours that readers with any common colour blindness can tell apart: Okabe and Ito's, and two
//! of Paul Tol's. `style/5-charts.css` swaps some of them in the dark.

use leptos::prelude::*;
use plotters::style::RGBColor;
use serde::{Deserialize, Serialize};

pub const INK: RGBColor = RGBColor(0x18, 0x1D, 0x25);
pub const MUTED: RGBColor = RGBColor(0x58, 0x62, 0x72);
pub const GRID: RGBColor = RGBColor(0xE2, 0xE5, 0xEA);

const GREY: RGBColor = RGBColor(0x8A, 0x93, 0xA1);
const COLOURS: [RGBColor; 8] = [
    RGBColor(0x00, 0x72, 0xB2),
    RGBColor(0xE6, 0x9F, 0x00),
    RGBColor(0x00, 0x9E, 0x73),
    RGBColor(0xD5, 0x5E, 0x00),
    RGBColor(0xCC, 0x79, 0xA7),
    RGBColor(0x56, 0xB4, 0xE9),
    RGBColor(0x88, 0x22, 0x55),
    RGBColor(0x99, 0x99, 0x33),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Paint {
    /// Grey and dashed.
    Baseline,
    /// A baseline on a board with no provider, whose colours are free.
    Tinted(usize),
    Nth(usize),
}

impl Paint {
    pub fn colour(self) -> RGBColor {
        match self {
            Self::Baseline => GREY,
            Self::Tinted(index) | Self::Nth(index) => COLOURS[index % COLOURS.len()],
        }
    }

    /// Once the colours run out, they come round again as rings.
    pub fn is_ring(self) -> bool {
        !matches!(self, Self::Nth(index) if (index / COLOURS.len()).is_multiple_of(2))
    }

    pub fn hex(self) -> String {
        let RGBColor(red, green, blue) = self.colour();
        format!("#{red:02X}{green:02X}{blue:02X}")
    }

    pub fn swatch(self) -> impl IntoView {
        let fill = if self.is_ring() { "none".into() } else { self.hex() };
        view! {
            <svg class="swatch" aria-hidden="true">
                <circle cx="5" cy="5" r="3.5" fill=fill stroke=self.hex() />
            </svg>
        }
    }
}

/// Gives each provider the next colour, so that a new one changes no other's.
#[derive(Clone, Debug, Default)]
pub struct Palette(Vec<String>);

impl Palette {
    pub fn baseline(&self, number: usize) -> Paint {
        if self.0.is_empty() { Paint::Tinted(number) } else { Paint::Baseline }
    }

    pub fn paint(&mut self, provider: &str) -> Paint {
        let known = self.0.iter().position(|known| known.eq_ignore_ascii_case(provider));
        Paint::Nth(known.unwrap_or_else(|| {
            self.0.push(provider.into());
            self.0.len() - 1
        }))
    }
}
