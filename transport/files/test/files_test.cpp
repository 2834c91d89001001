#include <fcntl.h>
#include <gtest/gtest.h>
#include <sys/mman.h>
#include <sys/socket.h>

#include <csignal>
#include <map>
#include <optional>

#include "ferrings/transport/files/file_queue.h"
#include "ferrings/transport/files/file_reader.h"
#include "ferrings/transport/http/test/loopback.h"
#include "ferrings/transport/http/wire.h"

namespace ferrings {
namespace {

using http::bytes_of;
using http::Loopback;
using http::text_of;

std::string pattern(size_t size) {
  std::string text;
  for (size_t number = 0; text.size() < size; ++number) text += std::to_string(number) + ' ';
  text.resize(size);
  return text;
}

Fd file_with(std::string_view text) {
  Fd file(memfd_create("ferrings-test", MFD_CLOEXEC));
  EXPECT_EQ(write(file.get(), text.data(), text.size()), static_cast<ssize_t>(text.size()));
  return file;
}

std::string path_of(const Fd& file) {
  return "/proc/self/fd/" + std::to_string(file.get());
}

struct Recorder final : Handler, FileReader::Listener, FileQueue::Listener {
  void on_open(Stream& opened) override { connection = &opened.connection(); }
  void on_data(Stream& /*stream*/, Bytes /*bytes*/) override {}
  void on_end(Stream& /*stream*/) override {}
  void on_close(Stream& /*stream*/, CloseReason reason) override { closed = reason; }
  void on_file(uint32_t token, FileReader::Outcome outcome) override {
    files[token] = outcome.error != 0 ? errno_name(outcome.error) : text_of(outcome.bytes);
  }
  void on_transfer(uint32_t token, int /*result*/, Bytes read) override {
    transfers[token] = text_of(read);
  }

  Connection* connection = nullptr;
  std::optional<CloseReason> closed;
  std::map<uint32_t, std::string> files;
  std::map<uint32_t, std::string> transfers;
};

class Files : public testing::Test {
 protected:
  Files() {
    link.serve(seen);
    link.run_until([&] { return seen->connection != nullptr; });
  }

  int close_error() {
    link.run_until([&] { return seen->closed.has_value(); });
    return seen->closed.value_or(CloseReason{}).error;
  }

  std::shared_ptr<Recorder> seen = std::make_shared<Recorder>();
  Loopback link;
};

TEST_F(Files, RangesKeepTheirPlacesAmongWritesAndBeforeTheFin) {
  const std::string text = pattern(3'000'000);
  Connection& connection = *seen->connection;
  ASSERT_TRUE(connection.write(bytes_of("<")) && connection.write_borrowed(bytes_of("[")));
  ASSERT_TRUE(connection.write_file(file_with(text), 7, text.size() - 7));
  ASSERT_TRUE(connection.write(bytes_of("]")));
  ASSERT_TRUE(connection.write_file(file_with(text), 0, 0));
  ASSERT_TRUE(connection.write_file(file_with(text), 2, 3));
  connection.end();
  EXPECT_FALSE(connection.write_file(file_with(text), 0, 1));
  link.run_until([&] { return link.ended; });
  EXPECT_TRUE(link.received == "<[" + text.substr(7) + "]" + text.substr(2, 3));
}

TEST_F(Files, AWriteToTheFileDoesNotReachWhatWasSent) {
  const std::string text = pattern(10'000);
  const Fd file = file_with(text);
  Connection& connection = *seen->connection;
  ASSERT_TRUE(connection.write_file(Fd(dup(file.get())), 0, text.size()));
  // The peer does not read meanwhile.
  ASSERT_TRUE(link.loop().run_until([&] { return connection.buffered_bytes() == 0; },
                                    std::chrono::seconds(10)));
  ASSERT_EQ(pwrite(file.get(), "new", 3, 0), 3);
  connection.end();
  link.run_until([&] { return link.ended; });
  EXPECT_TRUE(link.received == text);
}

TEST_F(Files, AFileThatIsShorterThanItsRangeFailsTheConnection) {
  ASSERT_TRUE(seen->connection->write_file(file_with("short"), 0, 6));
  EXPECT_EQ(close_error(), ENODATA);
}

TEST_F(Files, AFileToAClosedSocketRaisesNoSigpipe) {
  ASSERT_NE(std::signal(SIGPIPE, SIG_DFL), SIG_ERR);
  ASSERT_EQ(shutdown(seen->connection->fd(), SHUT_WR), 0);
  ASSERT_TRUE(seen->connection->write_file(file_with("text"), 0, 4));
  EXPECT_EQ(close_error(), EPIPE);
}

using FilesOnTheRing = Files;

TEST_F(FilesOnTheRing, TheReaderTakesABoundedNumberOfFilesAndReadsEachWhole) {
  const std::string text = pattern(300'000);
  const Fd file = file_with(text);
  FileReader& reader = *FileReader::create(link.loop(), *seen).value();
  ASSERT_TRUE(reader.read("/no/such/file", 0));
  for (uint32_t token = 1; token < FileReader::kMostFiles; ++token) {
    ASSERT_TRUE(reader.read(path_of(file), token));
  }
  EXPECT_FALSE(reader.read(path_of(file), 99));
  link.run_until([&] { return seen->files.size() == FileReader::kMostFiles; });
  for (const auto& [token, got] : seen->files) EXPECT_TRUE(got == (token == 0 ? "ENOENT" : text));
}

TEST_F(FilesOnTheRing, TheQueueTakesABoundedNumberOfTransfers) {
  const Fd fd = file_with(pattern(100));
  auto& queue = link.loop().create<FileQueue>(*RingBackend::of(link.loop()).value(), *seen);
  const FileQueue::File file = queue.attach(fd.get(), true).value();
  EXPECT_TRUE(file.target.slot);
  for (uint32_t at = 0; at < FileQueue::kMostOperations; ++at)
    ASSERT_TRUE(queue.read(file, 1, at, at));
  EXPECT_EQ(queue.sync(file, false, 0).error().code, EBUSY);
  link.run_until([&] { return seen->transfers.size() == FileQueue::kMostOperations; });
  for (const auto& [at, got] : seen->transfers)
    EXPECT_EQ(got, at < 100 ? pattern(100).substr(at, 1) : "");
  queue.detach(file);
}

}  // namespace
}  // namespace ferrings
