#include "base/file.h"

#include <gmock/gmock.h>
#include <sys/resource.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>
#include <fstream>

#include "base/output_file.h"
#include "symshape/error.h"

namespace symshape {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;
using testing::ThrowsMessage;

class File : public testing::Test {
 protected:
  File() {
    fs::create_directories(directory);
    write_file(path, "old");
  }
  ~File() override { fs::remove_all(directory); }

  std::string read_contents() const { return std::string(MappedFile(path).bytes()); }
  std::ptrdiff_t count_files() const { return std::distance(fs::directory_iterator(directory), {}); }

  const fs::path directory = fs::path(testing::TempDir()) / ("symshape-file-test-" + std::to_string(::getpid()));
  const std::string path = directory / "file";
};

TEST_F(File, JoinsSmallAndLargeWrites) {
  const std::string large(200000, 'x');
  OutputFile file(path);
  for (const std::string_view part : {std::string_view("a"), std::string_view(large), std::string_view("b")}) {
    file.write(part);
  }
  EXPECT_EQ(read_contents(), "old");
  file.commit();
  EXPECT_EQ(read_contents(), "a" + large + "b");
}

TEST_F(File, CanBeWrittenFromItsOwnMapping) {
  const FileStamp stamp(path);
  const MappedFile source(path);
  write_file(path, source.bytes().substr(1));
  EXPECT_EQ(read_contents(), "ld");
  EXPECT_EQ(source.bytes(), "old");
  EXPECT_FALSE(stamp.is_overwritten());
}

TEST_F(File, StampDetectsAnOverwriteInPlace) {
  const FileStamp stamp(path);
  std::ofstream(path) << "longer";
  EXPECT_TRUE(stamp.is_overwritten());
}

TEST_F(File, LeavesNoFileWithoutACommit) {
  OutputFile(path).write(std::string(200000, 'x'));
  EXPECT_EQ(read_contents(), "old");
  EXPECT_EQ(count_files(), 1);
}

TEST_F(File, KeepsOldContentsIfKilled) {
  const auto write_and_kill = [&] {
    OutputFile file(path);
    file.write(std::string(200000, 'x'));
    std::raise(SIGKILL);
  };
  EXPECT_EXIT(write_and_kill(), testing::KilledBySignal(SIGKILL), "");
  EXPECT_EQ(read_contents(), "old");
}

TEST_F(File, KeepsOldContentsIfTheDiskIsFull) {
  const auto write_past_limit = [&] {
    std::signal(SIGXFSZ, SIG_IGN);
    const rlimit limit{1000, 1000};
    ::setrlimit(RLIMIT_FSIZE, &limit);
    try {
      write_file(path, std::string(5000, 'x'));
    } catch (const Error&) {
      ::_exit(2);
    }
  };
  EXPECT_EXIT(write_past_limit(), testing::ExitedWithCode(2), "");
  EXPECT_EQ(read_contents(), "old");
  EXPECT_EQ(count_files(), 1);
}

TEST_F(File, KeepsLinksAndPermissions) {
  const fs::perms permissions = fs::perms::owner_read | fs::perms::owner_write | fs::perms::group_read;
  fs::permissions(path, permissions);
  fs::create_symlink("file", directory / "link");
  write_file(directory / "link", "new");
  EXPECT_TRUE(fs::is_symlink(directory / "link"));
  EXPECT_EQ(read_contents(), "new");
  EXPECT_EQ(fs::status(path).permissions(), permissions);
}

TEST_F(File, CreateNewNeverReplacesAFile) {
  const std::string new_path = directory / "new";
  {
    OutputFile first(new_path, {}, OutputFile::Mode::CreateNew);
    OutputFile second(new_path, {}, OutputFile::Mode::CreateNew);
    first.write("first");
    second.write("second");
    EXPECT_TRUE(second.commit());
    EXPECT_FALSE(first.commit());
  }
  EXPECT_EQ(MappedFile(new_path).bytes(), "second");
  EXPECT_EQ(count_files(), 2);
}

TEST_F(File, ReplacesALinkToItsSource) {
  fs::create_symlink("file", directory / "link");
  OutputFile file(directory / "link", FileStamp(path));
  file.write("new");
  file.commit();
  EXPECT_EQ(MappedFile(directory / "link").bytes(), "new");
  EXPECT_EQ(read_contents(), "old");
}

TEST_F(File, KeepsTheOwnerAndGroup) {
  if (::chown(path.c_str(), 1234, 5678) != 0) GTEST_SKIP() << "changing the owner requires root";
  fs::permissions(path, fs::perms{0640});
  write_file(path, "new");
  OutputFile(directory / "copy", FileStamp(path)).commit();
  EXPECT_EQ(FileStamp(path).owner(), 1234U);
  EXPECT_EQ(FileStamp(path).group(), 5678U);
  EXPECT_EQ(FileStamp(directory / "copy").group(), 5678U);
}

TEST_F(File, ErrorsNameThePathAndTheReason) {
  EXPECT_THAT([&] { return MappedFile(directory / "absent").bytes().size(); },
              ThrowsMessage<Error>(HasSubstr("absent: No such file")));
  EXPECT_THAT([&] { return MappedFile(directory).bytes().size(); }, ThrowsMessage<Error>(HasSubstr("Is a directory")));
  EXPECT_THAT([&] { write_file(directory, ""); }, ThrowsMessage<Error>(HasSubstr("Is a directory")));
  EXPECT_THAT([&] { write_file(directory / "absent" / "file", ""); }, ThrowsMessage<Error>(HasSubstr("No such file")));
}

}  // namespace
}  // namespace symshape
