//! The one table of header keys.

use super::key::{Key, Kind};

macro_rules! keys {
    ($(#[$doc:meta])* $list:ident: $($constant:ident $name:literal $offset:literal $kind:ident $meaning:literal;)*) => {
        impl Key {
            $(
                #[doc = concat!("`", $name, "`: ", $meaning, ".")]
                pub const $constant: Key =
                    Key { name: $name, offset: $offset, kind: Kind::$kind, meaning: $meaning };
            )*

            $(#[$doc])*
            pub const $list: &[Key] = &[$(Key::$constant),*];
        }
    };
}

keys! {
    /// Every key of SU's, in the order of the header.
    ALL:
    TRACL "tracl" 0 I32 "trace number within the line";
    TRACR "tracr" 4 I32 "trace number within the file";
    FLDR "fldr" 8 I32 "field record number";
    TRACF "tracf" 12 I32 "trace number within the field record";
    EP "ep" 16 I32 "source point number";
    CDP "cdp" 20 I32 "CDP number";
    CDPT "cdpt" 24 I32 "trace number within the CDP";
    TRID "trid" 28 I16 "kind of trace: 1 seismic, 2 dead";
    NVS "nvs" 30 I16 "traces summed vertically";
    NHS "nhs" 32 I16 "traces stacked horizontally";
    DUSE "duse" 34 I16 "use of the data: 1 production, 2 test";
    OFFSET "offset" 36 I32 "signed distance from source to receiver";
    GELEV "gelev" 40 I32 "receiver elevation";
    SELEV "selev" 44 I32 "surface elevation at the source";
    SDEPTH "sdepth" 48 I32 "source depth below the surface";
    GDEL "gdel" 52 I32 "datum elevation at the receiver";
    SDEL "sdel" 56 I32 "datum elevation at the source";
    SWDEP "swdep" 60 I32 "water depth at the source";
    GWDEP "gwdep" 64 I32 "water depth at the receiver";
    SCALEL "scalel" 68 I16 "scale of elevations and depths";
    SCALCO "scalco" 70 I16 "scale of coordinates";
    SX "sx" 72 I32 "source X";
    SY "sy" 76 I32 "source Y";
    GX "gx" 80 I32 "receiver X";
    GY "gy" 84 I32 "receiver Y";
    COUNIT "counit" 88 I16 "unit of coordinates";
    WEVEL "wevel" 90 I16 "weathering velocity";
    SWEVEL "swevel" 92 I16 "velocity below the weathering";
    SUT "sut" 94 I16 "uphole time at the source, ms";
    GUT "gut" 96 I16 "uphole time at the receiver, ms";
    SSTAT "sstat" 98 I16 "source static, ms";
    GSTAT "gstat" 100 I16 "receiver static, ms";
    TSTAT "tstat" 102 I16 "total static applied, ms";
    LAGA "laga" 104 I16 "lag from the header to the time break, ms";
    LAGB "lagb" 106 I16 "lag from the time break to the shot, ms";
    DELRT "delrt" 108 I16 "time of the first sample, ms";
    MUTS "muts" 110 I16 "start of the mute, ms";
    MUTE "mute" 112 I16 "end of the mute, ms";
    NS "ns" 114 U16 "samples in the trace";
    DT "dt" 116 U16 "sample interval, microseconds";
    GAIN "gain" 118 I16 "gain type of the field instrument";
    IGC "igc" 120 I16 "instrument gain constant";
    IGI "igi" 122 I16 "instrument's initial gain";
    CORR "corr" 124 I16 "correlated: 1 no, 2 yes";
    SFS "sfs" 126 I16 "sweep start frequency";
    SFE "sfe" 128 I16 "sweep end frequency";
    SLEN "slen" 130 I16 "sweep length, ms";
    STYP "styp" 132 I16 "sweep type";
    STAS "stas" 134 I16 "sweep taper at the start, ms";
    STAE "stae" 136 I16 "sweep taper at the end, ms";
    TATYP "tatyp" 138 I16 "taper type";
    AFILF "afilf" 140 I16 "alias filter frequency";
    AFILS "afils" 142 I16 "alias filter slope";
    NOFILF "nofilf" 144 I16 "notch filter frequency";
    NOFILS "nofils" 146 I16 "notch filter slope";
    LCF "lcf" 148 I16 "low-cut frequency";
    HCF "hcf" 150 I16 "high-cut frequency";
    LCS "lcs" 152 I16 "low-cut slope";
    HCS "hcs" 154 I16 "high-cut slope";
    YEAR "year" 156 I16 "year of recording";
    DAY "day" 158 I16 "day of the year";
    HOUR "hour" 160 I16 "hour of the day";
    MINUTE "minute" 162 I16 "minute of the hour";
    SEC "sec" 164 I16 "second of the minute";
    TIMBAS "timbas" 166 I16 "time basis: 1 local, 2 GMT";
    TRWF "trwf" 168 I16 "trace weighting factor";
    GRNORS "grnors" 170 I16 "group at roll switch position one";
    GRNOFR "grnofr" 172 I16 "group of the field record's first trace";
    GRNLOF "grnlof" 174 I16 "group of the field record's last trace";
    GAPS "gaps" 176 I16 "groups dropped";
    OTRAV "otrav" 178 I16 "overtravel code";
    D1 "d1" 180 F32 "sample spacing, where the axis is not time";
    F1 "f1" 184 F32 "first sample's position on that axis";
    D2 "d2" 188 F32 "trace spacing";
    F2 "f2" 192 F32 "first trace's position";
    UNGPOW "ungpow" 196 F32 "negated power that compressed the range";
    UNSCALE "unscale" 200 F32 "inverse of the factor that scaled the range";
    NTR "ntr" 204 I32 "number of traces";
    MARK "mark" 208 I16 "set on marked traces";
    SHORTPAD "shortpad" 210 I16 "padding";
}

keys! {
    /// The keys that SEG-Y has where SU has `d1` and those after it: see [`HeaderLayout`](super::HeaderLayout).
    SEGY:
    CDPX "cdpx" 180 I32 "CDP X";
    CDPY "cdpy" 184 I32 "CDP Y";
    ILINE "iline" 188 I32 "inline number";
    XLINE "xline" 192 I32 "crossline number";
    SP "sp" 196 I32 "shotpoint number";
}
