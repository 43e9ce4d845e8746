//===- Config.h - Reads the settings of a checkpoint ------------*- C++ -*-===//

#ifndef BQ_LIB_IMPORT_CONFIG_H
#define BQ_LIB_IMPORT_CONFIG_H

#include "mlir/Support/LLVM.h"
#include "llvm/Support/JSON.h"

namespace mlir::bq {

/// A config file keeps the first fault that its readers meet, and gives them
/// defaults, so that they need no check after each key.
struct ConfigFile {
  /// The fault, if there is one, after the path.
  llvm::Error getError() const;

  std::string path;
  std::string fault;
};

/// An object in a config file. A null is the same as no key. Where producers
/// spell a key in several ways, the first spelling that is there counts.
class Section {
public:
  using Keys = ArrayRef<StringRef>;

  Section(ConfigFile &file, const llvm::json::Object *object)
      : file(&file), object(object) {}

  /// Whether the object is there and has a key.
  explicit operator bool() const { return object && !object->empty(); }
  const llvm::json::Object *getObject() const { return object; }
  const llvm::json::Value *find(Keys keys) const;
  /// The spelling that is there, or else the first.
  StringRef findKey(Keys keys) const;

  Section getSection(Keys keys) const;
  bool getBool(Keys keys, bool otherwise = false) const;
  int64_t getInteger(Keys keys, int64_t otherwise) const;
  /// These are finite.
  double getNumber(Keys keys, double otherwise) const;
  double getPositive(Keys keys, double otherwise) const;
  /// A lone integer is a list of one.
  SmallVector<int64_t> getIntegers(Keys keys) const;
  /// Returns a string in lower case.
  std::string getWord(Keys keys, StringRef otherwise = "") const;
  /// A lone string is a list of one.
  SmallVector<StringRef> getStrings(Keys keys) const;
  /// Reads a height and a width, as `[128, 128]` or `"128x128"`.
  std::optional<std::array<int64_t, 2>> getBlock(Keys keys) const;
  /// The keys of the object under `key`, in the order of the file.
  SmallVector<StringRef> getKeysInOrder(StringRef key) const;

  void fail(const Twine &cause) const;
  /// Names a key, which is there, and its value.
  void failUnsupported(StringRef key) const;

private:
  void failType(Keys keys, StringRef expected) const;

  ConfigFile *file;
  const llvm::json::Object *object;
};

} // namespace mlir::bq

#endif // BQ_LIB_IMPORT_CONFIG_H
