#include "report/views/html.h"

namespace qport::html {

std::string_view style_sheet() {
  return R"css(
:root {
  color-scheme: light dark;
  --page: #f4f5f7; --card: #fff; --ink: #1b2330; --faint: #5d6879; --rule: #e1e5eb; --tint: #eef2f8;
  --line: #1d4fb8; --bar: #a9bfe6; --hot: #8257c9; --clip: #d98a12;
  --good: #1a7f4b; --fair: #a86400; --poor: #c8402f;
}
@media (prefers-color-scheme: dark) {
  :root {
    --page: #12161c; --card: #1b212b; --ink: #e4e9f0; --faint: #9aa6b8; --rule: #2f3846; --tint: #242d3b;
    --line: #8ab4ff; --bar: #41598a; --hot: #bb9af7; --clip: #f0ad45;
    --good: #55cb8f; --fair: #f0ad45; --poor: #ff8373;
  }
}
* { box-sizing: border-box; }
body { margin: 0; background: var(--page); color: var(--ink); font: 15px/1.5 system-ui, sans-serif; }
main { max-width: 1120px; margin: auto; padding: 20px 16px; }
header, section { background: var(--card); border: 1px solid var(--rule); border-radius: 10px;
                  padding: 18px 24px; margin-bottom: 16px; overflow-wrap: anywhere; }
h1 { font-size: 27px; line-height: 1.25; margin: 2px 0 10px; color: var(--grade); }
h2 { font-size: 19px; margin: 0 0 10px; }
h3 { font-size: 15px; margin: 24px 0 4px; }
h2 + h3 { margin-top: 0; }
p { margin: 6px 0; }
code { display: inline-block; font: 13px ui-monospace, monospace; background: var(--tint); border-radius: 4px; padding: 2px 6px; }
summary { cursor: pointer; color: var(--line); margin-top: 12px; }
.note, footer { color: var(--faint); font-size: 13px; }
footer { padding: 0 24px; }

.good { --grade: var(--good); }
.fair { --grade: var(--fair); }
.poor { --grade: var(--poor); }
header { border-left: 6px solid var(--grade); }
.badge { display: inline-block; min-width: 56px; margin-right: 8px; padding: 0 8px; border-radius: 10px;
         background: var(--grade); color: var(--card); font-size: 12px; font-weight: 600; text-align: center; }
.finding { border-top: 1px solid var(--rule); padding-top: 6px; margin-top: 12px; }

.scroll { overflow-x: auto; }
table { width: 100%; border-collapse: collapse; font-size: 14px; font-variant-numeric: tabular-nums; }
th, td { padding: 5px 10px; text-align: left; white-space: pre; border-bottom: 1px solid var(--rule); }
th { color: var(--faint); font-weight: 600; }
th:first-child, td:first-child { padding-left: 0; }
tbody tr:hover { background: var(--tint); }
.figure { text-align: right; }
.summary th { color: var(--ink); }
.summary td:first-child { color: var(--faint); }
.summary :is(th, td):first-child { position: sticky; left: 0; background: var(--card); }
table.layers td:nth-child(2) { white-space: normal; min-width: 170px; }
.outputs { margin-top: 18px; }

.chart { display: block; width: 100%; overflow: visible; font-size: 12px; }
.chart.layers { width: calc(100% - 60px); margin: 24px 0 12px 52px; }
.chart text { fill: var(--faint); }
.chart .left { text-anchor: end; }
.chart .centre, .chart .mark { text-anchor: middle; }
.chart .mark { fill: var(--hot); font-weight: 600; stroke: var(--card); stroke-width: 3px; paint-order: stroke; }
.grid { stroke: var(--rule); }
.accumulated { --swatch: var(--line); fill: none; stroke: var(--line); stroke-width: 2px; stroke-linejoin: round;
               vector-effect: non-scaling-stroke; }
.alone { --swatch: var(--bar); fill: var(--bar); }
.worst { --swatch: var(--hot); fill: var(--hot); }
.clipped { --swatch: var(--clip); fill: var(--clip); }
.inside { fill: var(--line); }
.range { fill: var(--tint); }
.hint { fill: transparent; }
.hint:hover { fill: #8883; }
.legend span { display: inline-block; margin-right: 16px; font-size: 13px; }
.legend span::before { content: ""; display: inline-block; width: 12px; height: 12px; margin-right: 6px;
                       background: var(--swatch); vertical-align: -1px; }
.legend .accumulated::before { height: 3px; vertical-align: 3px; }

.cards { display: grid; gap: 18px 22px; margin-top: 12px; grid-template-columns: repeat(auto-fill, minmax(260px, 1fr)); }
.cards.samples { grid-template-columns: repeat(auto-fill, minmax(112px, 1fr)); gap: 14px; }
figure { margin: 0; min-width: 0; }
figcaption { font-size: 13px; line-height: 1.4; margin: 4px 0; }
figcaption > * { display: block; }
figcaption b { font-weight: 600; }
img { display: block; width: 100%; aspect-ratio: 1; object-fit: contain; border-radius: 6px; background: var(--tint); }

.cards.scenes { grid-template-columns: repeat(auto-fill, minmax(230px, 1fr)); gap: 16px; }
.cards.lines img { aspect-ratio: auto; height: 56px; object-position: left; background: none; border-radius: 0; }
.reading { white-space: pre-wrap; }
.reading .note { display: inline-block; width: 72px; }
del, ins { text-decoration: none; color: #000; white-space: pre-wrap; }
del { background: #ffb0a6; }
ins { background: #a8d4ff; }
del:empty, ins:empty { padding: 0 1px; }

/* These lie on photographs, so they are the same in a light and a dark page. */
.kept { --swatch: #2fd36f; }
.lost { --swatch: #ff3b30; }
.new { --swatch: #2f9bff; }
.other { --swatch: #ffd60a; }
.marked { position: relative; overflow: hidden; border-radius: 6px; }
.marked img { aspect-ratio: auto; }
.marked svg { position: absolute; inset: 0; width: 100%; height: 100%; background: #0003; }
.marked path { fill: var(--swatch); shape-rendering: crispEdges; }
.marked path.kept { opacity: .35; }
.box { position: absolute; border: 2px solid var(--swatch); }
.box span { position: absolute; top: 0; left: 0; padding: 0 3px; background: var(--swatch); color: #000;
            font-size: 11px; line-height: 14px; white-space: nowrap; }
.box.new span { top: auto; bottom: 0; }

@media (max-width: 600px) {
  main { padding: 8px; }
  header, section { padding: 14px; }
  h1 { font-size: 22px; }
  table { font-size: 13px; }
  th, td { padding: 5px 6px; }
  .summary th { white-space: normal; min-width: 76px; }
  table.layers :is(th, td):is(:nth-child(3), :nth-child(4)) { display: none; }
}
)css";
}

}  // namespace qport::html
