//===- Link.cpp - From an object file to a library ------------------------===//

#include "Link.h"

#include "TemporaryFolder.h"
#include "bq/Compiler/OutputFiles.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Config/llvm-config.h"
#include "llvm/Object/ArchiveWriter.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Program.h"
#include "llvm/TargetParser/Host.h"
#include "llvm/TargetParser/Triple.h"

using namespace llvm;
using namespace mlir::bq;

SmallVector<StringRef> mlir::bq::getSystemLibraries(bool threadPool) {
  if (threadPool)
    return {"-lpthreadpool", "-lm"};
  return {"-lm"};
}

bool mlir::bq::isForeign(StringRef triple) {
  return Triple(triple).getArch() != Triple(sys::getProcessTriple()).getArch();
}

static Expected<std::string> readFile(const Twine &path) {
  ErrorOr<std::unique_ptr<MemoryBuffer>> buffer = MemoryBuffer::getFile(path);
  if (!buffer)
    return createFileError(path, buffer.getError());
  return (*buffer)->getBuffer().str();
}

/// Runs a linker, and makes one line of its complaints.
static Error runLinker(ArrayRef<StringRef> arguments, StringRef logPath) {
  ErrorOr<std::string> cc = sys::findProgramByName(arguments.front());
  if (!cc)
    return createStringError("cannot link: there is no '" + arguments.front() +
                             "' on the PATH");
  std::string failure;
  if (sys::ExecuteAndWait(*cc, arguments, /*Env=*/std::nullopt,
                          {std::nullopt, logPath, logPath}, /*SecondsToWait=*/0,
                          /*MemoryLimit=*/0, &failure) == 0)
    return Error::success();
  std::string log =
      expectedToOptional(readFile(logPath)).value_or("") + failure;
  SmallVector<StringRef> lines;
  SplitString(log, lines, "\n");
  return createStringError("cannot link: '" + *cc +
                           "' failed: " + join(lines, " "));
}

static Expected<std::string> linkShared(StringRef object, StringRef linker,
                                        ArrayRef<StringRef> flags) {
  auto folder = TemporaryFolder::create();
  if (!folder)
    return folder.takeError();
  std::string input = (*folder)->addFile("code.o");
  std::string output = (*folder)->addFile("code.so");
  if (Error error = OutputFiles::write(input, object))
    return error;
  SmallVector<StringRef> arguments{linker, "-shared", "-o", output, input};
  append_range(arguments, flags);
  if (Error error = runLinker(arguments, (*folder)->addFile("log")))
    return error;
  return readFile(output);
}

Expected<std::string> mlir::bq::linkSharedLibrary(StringRef object,
                                                  StringRef triple,
                                                  bool threadPool) {
  // An undefined symbol is refused now, not when the library is loaded.
  SmallVector<StringRef> flags{"-Wl,-z,defs", "-Wl,--as-needed"};
  flags.append(getSystemLibraries(threadPool));
  if (!isForeign(triple))
    return linkShared(object, "cc", flags);
  flags.append({"-target", triple, "-fuse-ld=lld"});
  return linkShared(object, "clang-" + std::to_string(LLVM_VERSION_MAJOR),
                    flags);
}

Expected<std::string> mlir::bq::linkCodeObject(StringRef object) {
  return linkShared(object, "ld.lld-" + std::to_string(LLVM_VERSION_MAJOR),
                    {"--no-undefined"});
}

Expected<std::string> mlir::bq::createArchive(StringRef object,
                                              StringRef memberName) {
  NewArchiveMember member(MemoryBufferRef(object, memberName));
  Expected<std::unique_ptr<MemoryBuffer>> archive = writeArchiveToBuffer(
      member, SymtabWritingMode::NormalSymtab, object::Archive::K_GNU,
      /*Deterministic=*/true, /*Thin=*/false);
  if (!archive)
    return archive.takeError();
  return (*archive)->getBuffer().str();
}
