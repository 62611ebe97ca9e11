#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>

#include "evaluation/labels/box_labels.h"
#include "evaluation/labels/label_table.h"
#include "evaluation/labels/listed_files.h"
#include "evaluation/labels/text_table.h"
#include "support/limits.h"
#include "support/messages.h"

namespace qport {
namespace {

using CocoJson = nlohmann::json;
using Categories =
    std::map<int64_t, std::optional<int64_t>>;  // the model's class by id; nothing if it has none

// Outlines are most of a file, and are not needed.
CocoJson parse_without_outlines(const std::string& content) {
  return CocoJson::parse(content, [](int depth, CocoJson::parse_event_t event, const CocoJson& parsed) {
    if (depth > kMaxNesting) refuse("it is nested more than {} deep", kMaxNesting);
    return event != CocoJson::parse_event_t::key || parsed != "segmentation";
  });
}

// Converters from XML leave numbers as text.
std::string word_in(const CocoJson& value) {
  return value.is_string() ? std::string(trimmed(value.get_ref<const std::string&>())) : value.dump();
}

double real_in(const CocoJson& value) {
  const std::optional<double> number = real_number(word_in(value));
  if (!number) refuse("it has {} where a number is expected", value.dump().substr(0, 80));
  return *number;
}

int64_t whole_in(const CocoJson& value) { return static_cast<int64_t>(real_in(value)); }

int64_t whole_or_zero(const CocoJson& object, const char* key) {
  return whole_number(word_in(object.value(key, CocoJson()))).value_or(0);
}

// By name if the model has names. Otherwise by order, since COCO's own ids run to 90 for 80 classes.
Categories match_categories(const CocoJson& coco, const ModelClasses& classes) {
  std::set<int64_t> used;
  for (const CocoJson& annotation : coco.at("annotations"))
    used.insert(whole_in(annotation.at("category_id")));
  Categories categories;
  for (const int64_t id : used) categories[id];
  for (const CocoJson& category : coco.value("categories", CocoJson::array()))
    categories[whole_in(category.at("id"))] = classes.named(word_in(category.value("name", CocoJson())));
  const auto named = std::ranges::count_if(used, [&](int64_t id) { return categories[id].has_value(); });
  if (named == std::ssize(used)) return categories;

  // Roboflow lists a parent category first, which nothing belongs to.
  if (std::ssize(categories) - 1 == classes.count() && !used.contains(categories.begin()->first))
    categories.erase(categories.begin());
  const bool by_order = std::ssize(categories) == classes.count();
  if (!by_order && named > 0) {
    warn("the model has no class for {} of the labels' categories, so their boxes are left out",
         std::ssize(used) - named);
    return categories;
  }
  int64_t place = 0;
  for (auto& [id, label] : categories) {
    require(by_order || !used.contains(id) || classes.has(id),
            "its {} categories are neither named as the model's {} classes, nor as many, nor numbered as "
            "they are; list every class under \"categories\"",
            categories.size(), classes.count().value_or(0));
    label = by_order ? place++ : id;
  }
  return categories;
}

TrueBox true_box_of(const CocoJson& annotation, int64_t label) {
  std::vector<float> sides;
  for (const CocoJson& side : annotation.at("bbox")) sides.push_back(static_cast<float>(real_in(side)));
  require(sides.size() == 4, "a \"bbox\" is {}, but must be [left, top, width, height]",
          annotation.at("bbox").dump());
  const bool crowd =
      whole_or_zero(annotation, "iscrowd") == 1 || annotation.value("iscrowd", CocoJson()) == true;
  return {{sides[0], sides[1], sides[0] + sides[2], sides[1] + sides[3]}, label, crowd};
}

ListedBoxes boxes_of_coco(const CocoJson& coco, const FolderListing& listing, const ModelClasses& classes) {
  const CocoJson& images = coco.at("images");
  std::vector<std::string> names;
  for (const CocoJson& image : images) names.push_back(word_in(image.at("file_name")));
  const std::vector<std::optional<size_t>> files = FileFinder(listing).find_all(names);

  ListedBoxes listed(listing.files.size());
  std::map<std::string, size_t> file_by_id;
  for (size_t index = 0; index < files.size(); ++index) {
    if (!files[index]) continue;
    const CocoJson& image = images.at(index);
    file_by_id[word_in(image.at("id"))] = *files[index];
    const Extent size = {whole_or_zero(image, "height"), whole_or_zero(image, "width")};
    listed[*files[index]] = {.in_pixels = true,
                             .size = size.height > 0 && size.width > 0 ? std::optional(size) : std::nullopt};
  }
  require(!file_by_id.empty(), "none of its {} images is among the samples, such as '{}'", names.size(),
          listing.files.front());

  const Categories categories = match_categories(coco, classes);
  for (const CocoJson& annotation : coco.at("annotations")) {
    const auto file = file_by_id.find(word_in(annotation.at("image_id")));
    const std::optional<int64_t> label = categories.at(whole_in(annotation.at("category_id")));
    if (file != file_by_id.end() && label)
      listed[file->second]->boxes.push_back(true_box_of(annotation, *label));
  }
  return listed;
}

}  // namespace

ListedBoxes read_coco_labels(const Path& file, const FolderListing& listing, const ModelClasses& classes) {
  const std::string content = read_text(file);
  return within(file.string(), [&] {
    try {
      return boxes_of_coco(parse_without_outlines(content), listing, classes);
    } catch (const CocoJson::exception& error) {
      const std::string_view reason = error.what();  // "[json.exception.KIND] REASON"
      refuse("{}; a detector's labels are a COCO JSON file, or a folder of YOLO text files",
             reason.substr(reason.find(' ') + 1));
    }
  });
}

}  // namespace qport
