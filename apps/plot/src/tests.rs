use std::io::Cursor;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use clap::Parser;
use libsu::synth::{Signal, Survey};

use super::*;

/// A survey that is made as it is read, with an index that rules nothing out.
struct Made {
    survey: Survey,
    sorted_by: Option<Key>,
    layout: HeaderLayout,
    edit: fn(u64, &mut Header),
    traces_read: AtomicU64,
    headers_read: AtomicU64,
}

impl Made {
    fn new(shots: u32, channels: u32, ns: usize) -> Self {
        Self {
            survey: Survey { shots, channels, ns, signal: Signal::Reflections, ..Survey::default() },
            sorted_by: None,
            layout: HeaderLayout::Su,
            edit: |_, _| (),
            traces_read: 0.into(),
            headers_read: 0.into(),
        }
    }

    /// Three billion traces.
    fn huge() -> Self {
        Self::new(12_500_000, 240, 50)
    }
}

impl Traces for Made {
    fn count(&self) -> u64 {
        self.survey.traces()
    }

    fn ns(&self) -> usize {
        self.survey.ns
    }

    fn read(&self, places: &[u64], into: &mut Batch) -> Result<()> {
        assert!(places.is_sorted_by(|a, b| a < b) && places[places.len() - 1] < self.count());
        self.traces_read.fetch_add(places.len() as u64, Relaxed);
        into.clear(self.ns());
        let mut one = Batch::default();
        for &place in places {
            self.survey.fill(place..place + 1, &mut one);
            (self.edit)(place, one.trace_mut(0).header);
            into.push(one.trace(0));
        }
        Ok(())
    }

    fn headers(&self, places: Range<u64>) -> Result<Vec<Header>> {
        assert!(places.end <= self.count());
        let read = self.headers_read.fetch_add(places.end - places.start, Relaxed);
        assert!(read < 100_000, "too many headers are read");
        let header = |place| {
            let mut header = self.survey.header(place)?;
            (self.edit)(place, &mut header);
            Ok(header)
        };
        places.map(header).collect()
    }

    fn spans(&self, _: Key, _: RangeInclusive<f64>) -> Result<Vec<Range<u64>>> {
        Ok(vec![0..self.count() / 2, self.count() / 2..self.count()])
    }

    fn sorted_by(&self) -> Option<Key> {
        self.sorted_by
    }

    fn layout(&self) -> HeaderLayout {
        self.layout
    }
}

fn parse(line: &str) -> Result<Options> {
    #[derive(Parser)]
    struct Command {
        #[command(flatten)]
        options: Options,
    }
    Ok(Command::try_parse_from(["su-plot"].into_iter().chain(line.split_whitespace()))?.options)
}

fn options(line: &str) -> Options {
    parse(line).unwrap()
}

fn chosen(traces: &Made, line: &str) -> Vec<select::Choice> {
    select::choose(traces, &options(line)).unwrap().0
}

#[test]
fn every_style_makes_a_png_of_the_size_asked_for_however_few_the_traces() {
    let no_dt = Made { edit: |_, header| header.set(Key::DT, 0).unwrap(), ..Made::new(3, 9, 3000) };
    for traces in [Made::new(1, 1, 1), Made::new(1, 2, 2), Made::new(30, 24, 200), no_dt] {
        for style in ["density", "wiggle", "semblance", "fold"] {
            let file =
                render(&traces, &options(&format!("--style {style} --size 500x400")), "title").unwrap();
            assert_eq!(png::Decoder::new(Cursor::new(file)).read_info().unwrap().info().size(), (500, 400));
        }
    }
    render(&Made::new(30, 24, 20), &options("--gathers 1:24 --size 400x400"), "").unwrap();
}

#[test]
fn a_gather_is_found_whether_its_traces_are_sorted_or_scattered() {
    let traces = Made::new(40, 24, 10);
    let wanted = |place: &u64| traces.survey.header(*place).unwrap().get(Key::CDP) == 50.0;
    assert_eq!(
        chosen(&traces, "--key cdp --gathers 40,50")[1].places,
        Vec::from_iter((0..960).filter(wanted))
    );
    assert_eq!(chosen(&traces, "--gathers 3")[0].caption, "fldr 3");

    let rising = Made { sorted_by: Some(Key::FLDR), ..Made::huge() };
    assert_eq!(chosen(&rising, "--gathers 3")[0].places, Vec::from_iter(480..720));
    let edit = |place, header: &mut Header| header.set(Key::FLDR, -((place / 240) as f64)).unwrap();
    assert_eq!(chosen(&Made { edit, ..rising }, "--range -3:-2")[0].places, Vec::from_iter(480..960));
}

#[test]
fn a_huge_set_is_shown_as_whole_gathers() {
    let choices = chosen(&Made::huge(), "");
    assert_eq!(choices.len(), 4);
    assert!(choices.iter().all(|choice| choice.total == 240 && choice.places[0] % 240 == 0));
}

#[test]
fn no_more_traces_are_read_than_there_are_pixels_across() {
    for line in ["", "--traces 1:", "--style wiggle", "--key offset --range 100:500", "--style fold"] {
        let traces = Made::huge();
        render(&traces, &options(&format!("{line} --size 600x400")), "").unwrap();
        assert!(traces.traces_read.into_inner() <= 600, "{line}");
    }
}

#[test]
fn fold_is_counted_measured_or_estimated_and_says_which() {
    let sorted = Made { sorted_by: Some(Key::FLDR), ..Made::huge() };
    for (traces, line, remark, fold) in [
        (Made::new(100, 24, 1), "", "2400 traces in 222 gathers; greatest fold 12", 12.0),
        (sorted, "--key fldr", "measured at", 240.0),
        (Made::huge(), "", "estimated from 1 header in 45776", 120.0),
    ] {
        let figure = fold::figure(&traces, &options(&format!("--style fold {line}"))).unwrap();
        assert!(figure.remarks[0].starts_with(remark), "{:?}", figure.remarks);
        assert!(
            (figure.vertical.values.end / 1.05 / fold - 1.0).abs() < 0.02,
            "{:?}",
            figure.vertical.values
        );
    }
}

#[test]
fn the_fold_of_a_3d_survey_is_a_map() {
    let edit = |place: u64, header: &mut Header| {
        header.set(Key::ILINE, (place / 40 * 2) as f64).unwrap();
        header.set(Key::XLINE, (place % 10) as f64).unwrap();
    };
    let traces = Made { edit, layout: HeaderLayout::Segy, ..Made::new(8, 40, 1) };
    let figure = fold::figure(&traces, &options("--style fold")).unwrap();
    assert_eq!(figure.scale.unwrap().values, 0.0..4.0);
    assert!(!figure.panels[0].pixels.contains(&raster::BLANK), "lines numbered in twos leave no gaps");
}

#[test]
fn each_trace_hangs_from_its_own_delay() {
    let edit = |place, header: &mut Header| header.set(Key::DELRT, 400.0 * place as f64).unwrap();
    let figure =
        section::figure(&Made { edit, ..Made::new(1, 2, 101) }, &options("--colours red-blue")).unwrap();
    assert_eq!(figure.vertical.values, 0.8..0.0);
    let (pixels, width) = (&figure.panels[0].pixels, figure::panel_width([1400, 900], 1) as usize);
    let corners = [0, width - 1, pixels.len() - width, pixels.len() - 1];
    assert_eq!(corners.map(|corner| pixels[corner] == raster::BLANK), [false, true, true, false]);
}

#[test]
fn velocities_come_from_the_user_or_else_from_f2_and_d2() {
    let edit = |_, header: &mut Header| {
        for (key, value) in [(Key::CDP, 1), (Key::F2, 1500), (Key::D2, 50)] {
            header.set(key, value).unwrap();
        }
    };
    let traces = Made { edit, ..Made::new(1, 10, 5) };
    let axis = |line| section::figure(&traces, &options(line)).unwrap().panels[0].axis.values.clone();
    assert_eq!(axis("--style semblance"), 1475.0..1975.0);
    assert_eq!(axis("--velocities 1000,100"), 950.0..1950.0);
}

#[test]
fn what_cannot_be_drawn_is_refused_with_the_reason() {
    for (line, reason) in [
        ("--gathers 2,99", "no trace has fldr 99"),
        ("--traces 500:", "numbered 1 to 72"),
        ("--time 9:10", "run from 0 to"),
        ("--key iline", "iline is not a key"),
        ("--exact", "--exact is for --style fold, and not for density"),
        ("--style wiggle --colours grey", "--colours is for --style density,"),
        ("--style fold --time 0:1", "not for fold"),
        ("--style fold --range 900:", "cdp from 900"),
    ] {
        let error = render(&Made::new(3, 24, 10), &options(line), "").unwrap_err().to_string();
        assert!(error.contains(reason), "{error}");
    }
    assert!(render(&Made::new(0, 24, 10), &options(""), "").is_err());
    for line in ["--gathers 1:1000", "--range 5:1", "--perc 101", "--size 10x10", "--clip 0", "--time nan:"] {
        assert!(parse(line).is_err(), "{line}");
    }
}

#[test]
fn a_stack_that_inherits_shot_numbers_is_one_section() {
    let edit = |index: u64, header: &mut Header| {
        header.set(Key::CDP, index as f64).unwrap();
        header.set(Key::OFFSET, 0).unwrap();
    };
    let choices = chosen(&Made { edit, ..Made::new(500, 8, 1) }, "");
    assert_eq!((choices.len(), choices[0].total), (1, 4000));
    assert!(chosen(&Made::new(500, 8, 1), "")[0].caption.starts_with("fldr"));
}

#[test]
fn every_semblance_panel_is_drawn_where_they_fit() {
    let edit = |index: u64, header: &mut Header| header.set(Key::CDP, (index / 80) as f64).unwrap();
    for panel_count in 1..=12 {
        let choices = chosen(&Made { edit, ..Made::new(panel_count, 80, 1) }, "--style semblance");
        assert_eq!(choices.len(), panel_count as usize);
    }
}

#[test]
fn a_fold_chart_with_more_bins_than_pixels_shows_the_maximum_and_empty_bins() {
    // Every cdp has one trace, except that those of 5001 to 5002 are in 5000.
    let edit = |index: u64, header: &mut Header| {
        header.set(Key::CDP, if (5000..5003).contains(&index) { 5000.0 } else { index as f64 }).unwrap();
    };
    let figure = fold::figure(&Made { edit, ..Made::new(100, 100, 1) }, &options("--style fold")).unwrap();
    assert_eq!(figure.vertical.values.end, 1.05 * 3.0);
    let (pixels, width) = (&figure.panels[0].pixels, figure::panel_width([1400, 900], 1) as usize);
    let bottom_row = &pixels[pixels.len() - width..];
    assert!((1..=4).contains(&bottom_row.iter().filter(|&&pixel| pixel == raster::LIGHT_BAR).count()));
}
